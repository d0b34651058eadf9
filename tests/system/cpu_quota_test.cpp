#include "system/cpu_quota.hpp"

#include "temporary_folder.hpp"

namespace tenon {
namespace {

TEST(CpuQuota, IsTheTightestOnTheWayToTheRootRoundedUp) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/jobs/seven/step\n");
  root.write("sys/fs/cgroup/jobs/seven/step/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root / ""), std::nullopt);
  root.write("sys/fs/cgroup/jobs/seven/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "125000 50000\n");
  EXPECT_EQ(cpu_quota(root / ""), 3);
}

TEST(CpuQuota, FindsVersionOneInAContainerThatSeesOnlyItsOwnGroup) {
  const TemporaryFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a:b\n0::/\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(cpu_quota(root / ""), std::nullopt);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "20000\n");
  EXPECT_EQ(cpu_quota(root / ""), 1);
}

TEST(CpuQuota, IsAbsentWhereThereIsNoProc) {
  EXPECT_EQ(cpu_quota(TemporaryFolder() / ""), std::nullopt);
}

}  // namespace
}  // namespace tenon
