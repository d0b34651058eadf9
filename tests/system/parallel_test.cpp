#include "system/parallel.hpp"

#include "base/text.hpp"
#include "refusal.hpp"

namespace tenon {
namespace {

void expect_each_task_once(Workers& workers, std::int64_t tasks) {
  std::vector<std::atomic<int>> runs(tasks);
  std::vector<std::atomic<bool>> busy(workers.count());
  workers.parallel_for(tasks, [&](std::int64_t task, int worker) {
    EXPECT_FALSE(busy.at(worker).exchange(true));
    ++runs[task];
    busy[worker] = false;
  });
  for (const std::atomic<int>& count : runs) ASSERT_EQ(count, 1);
}

TEST(Workers, RunEachTaskOnceAndNeverShareAWorkerNumber) {
  for (const int count : {1, 2, 3, 20}) {
    Workers workers(count);
    for (const int tasks : {0, 1, 2, 17, 1000}) expect_each_task_once(workers, tasks);
  }
}

TEST(Workers, ALoopInsideALoopCompletes) {
  Workers workers(3);
  workers.parallel_for(5, [&](std::int64_t, int) { expect_each_task_once(workers, 9); });
}

TEST(Workers, RethrowATasksErrorAndWorkAfterwards) {
  Workers workers(3);
  const auto task = [](std::int64_t number, int) {
    if (number == 77) fail_input("task {}", number);
  };
  EXPECT_REFUSAL(workers.parallel_for(100, task), "task 77");
  expect_each_task_once(workers, 100);
}

TEST(Workers, UseTheHostsExecutor) {
  int calls = 0;
  Workers workers(4, [&](int count, const std::function<void(int)>& work) {
    for (int i = count; i-- > 0; ++calls) work(i);
  });
  expect_each_task_once(workers, 50);
  EXPECT_EQ(calls, 4);
}

}  // namespace
}  // namespace tenon
