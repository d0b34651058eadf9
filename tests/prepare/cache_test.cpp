// Hits, and every way to miss.
#include <gmock/gmock.h>

#include <fstream>

#include "prepare/cache/cache_upkeep.hpp"
#include "prepare/layers.hpp"
#include "temporary_folder.hpp"

namespace tenon::prepare {
namespace {

namespace fs = std::filesystem;

void overwrite(const std::string& path, std::uint64_t offset, std::string_view bytes) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(static_cast<std::streamoff>(offset)) << bytes;
}

/// Entries are copied or mapped by their size, so each test runs with both.
class CacheTest : public ::testing::TestWithParam<int64_t> {
 protected:
  /// The counters after a first run, whose numbers are checked.
  Stats start(float first_weight = 0) {
    Store store(in_background({}, cache_));
    const Layers layers(store, open_file(path_), shape_);
    EXPECT_TRUE(layers.run(first_weight));
    store.wait_until_prepared();
    return stats_of(store);
  }

  std::vector<CacheFile> entries() const {
    std::vector<CacheFile> files = list_cache(cache_, false);
    std::erase_if(files, [](const CacheFile& x) { return x.kind != CacheFile::Kind::weights; });
    return files;
  }

  /// Only `count` objects miss, for this reason, and the next start finds them mended.
  void expect_misses(const std::string& reason, int count, float first_weight = 0) {
    Stats stats = start(first_weight);
    EXPECT_EQ(stats.misses[reason], count) << reason;
    EXPECT_EQ(stats.counts["hits"], shape_.count - count) << reason;
    EXPECT_EQ(start(first_weight).counts["hits"], shape_.count) << reason;
  }

  Layers::Shape shape_{.count = 3, .length = GetParam()};
  TemporaryFolder folder_;
  std::string cache_ = folder_ / "cache";
  std::string path_ = folder_.write("weights", numbered(3 * GetParam()));
};

TEST_P(CacheTest, AHitReadsNoSourcePacksNothingAndStartsNoThread) {
  EXPECT_EQ(start().misses["absent"], 3);
  Stats warm = start();
  EXPECT_EQ(warm.counts["hits"], 3);
  EXPECT_EQ(warm.counts["packs"] + warm.bytes["source_read"], 0);
  for (const auto& [resource, count] : warm.threads) EXPECT_EQ(count, 0) << resource;
}

TEST_P(CacheTest, ACopyIsDigestedAgainAndHits) {
  start();
  fs::copy(path_, folder_ / "copy");
  path_ = folder_ / "copy";
  Stats copied = start();
  EXPECT_EQ(copied.counts["packs"], 0);
  EXPECT_EQ(copied.bytes["source_read"], 3 * shape_.layer_bytes());
  EXPECT_EQ(start().bytes["source_read"], 0);
}

TEST_P(CacheTest, RetrainingInPlaceWithTheSameMtimeIsStale) {
  start();
  const auto written = fs::last_write_time(path_);
  overwrite(path_, 0, numbered(3 * shape_.length, 1));
  fs::last_write_time(path_, written);
  expect_misses("stale", 3, 1);
  EXPECT_EQ(prune_cache(cache_, {}).size(), 4);
  EXPECT_EQ(start(1).bytes["source_read"], 0);
}

TEST_P(CacheTest, AnotherInstructionSetOrLayoutMisses) {
  start();
  shape_.isa = "other";
  expect_misses("wrong_isa", 3);
  shape_.layout = "other";
  expect_misses("wrong_layout", 3);
}

TEST_P(CacheTest, AnEntryWithTheRightNameAndAWrongLabelMisses) {
  start();
  const std::map<std::string, std::string Label::*> faults{{"wrong_isa", &Label::isa},
                                                           {"wrong_layout", &Label::layout},
                                                           {"wrong_version", &Label::release},
                                                           {"stale", &Label::sources}};
  const auto forge = [&](std::string Label::*field) {
    CacheFile file = entries()[0];
    file.label.*field = "other";
    EntryWriter writer(cache_, shape_.layer_bytes());
    writer.append(std::string(shape_.layer_bytes(), '\0'));
    writer.publish(file.label, file.path);
  };
  for (const auto& [reason, field] : faults) {
    forge(field);
    expect_misses(reason, 1);
  }
  forge(&Label::processor);
  expect_misses("wrong_isa", 1);
  overwrite(entries()[0].path, 8, "\x02");
  expect_misses("wrong_version", 1);
}

TEST_P(CacheTest, DamageAnywhereInAnEntryMisses) {
  start();
  const std::uint64_t size = entries()[0].bytes;
  const std::uint64_t end = 64 + shape_.layer_bytes();
  for (const std::uint64_t offset : {0UL, 35UL, 50UL, 64UL, end - 2, end + 9, size - 2, size}) {
    overwrite(entries()[0].path, offset, "~~");
    EXPECT_EQ(std::ranges::count(list_cache(cache_, true), "overwritten", &CacheFile::fault), 1);
    expect_misses("overwritten", 1);
  }
  for (const std::uint64_t length : {0UL, 20UL, size / 2, size - 1}) {
    fs::resize_file(entries()[0].path, length);
    expect_misses("truncated", 1);
  }
}

TEST_P(CacheTest, ADamagedRecordOfDigestsCostsOnlyReading) {
  start();
  for (const CacheFile& file : list_cache(cache_, false)) {
    if (file.kind == CacheFile::Kind::source_record) overwrite(file.path, 64 + 24, "~~");
  }
  EXPECT_EQ(start().counts["hits"], 3);
  EXPECT_EQ(start().bytes["source_read"], 0);
}

TEST_P(CacheTest, AReloadReadsNoSourceAndPacksNothing) {
  Store store(in_background(2 * shape_.layer_bytes(), cache_));
  const Layers layers(store, open_file(path_), shape_);
  EXPECT_TRUE(layers.run());
  fs::resize_file(path_, 0);
  EXPECT_TRUE(layers.run() && layers.run());
  Stats stats = stats_of(store);
  EXPECT_GT(stats.counts["reloads"], 0);
  EXPECT_EQ(stats.counts["packs"], 3);
  EXPECT_EQ(stats.bytes["source_read"], 3 * shape_.layer_bytes());
}

TEST_P(CacheTest, AFolderThatCannotBeWrittenCostsOnlySpeed) {
  cache_ = folder_.write("a file", "") + "/cache";
  Store store(in_background(2 * shape_.layer_bytes(), cache_));
  const Layers layers(store, open_file(path_), shape_);
  store.wait_until_prepared();
  fs::resize_file(path_, 0);
  EXPECT_TRUE(layers.run());
  EXPECT_THAT(stats_of(store).notes, ::testing::Contains(::testing::HasSubstr("nothing more")));
}

TEST_P(CacheTest, PruningSparesADraftUntilItsWriterHasGone) {
  start();
  const Draft living(cache_ + "/weights");
  folder_.write("cache/weights/killed.draft", "half");
  folder_.write("cache/weights/notes.txt", "not ours");
  EXPECT_EQ(prune_cache(cache_, {}).size(), 1);
  EXPECT_EQ(clear_cache(cache_).size(), 4);
  EXPECT_EQ(std::distance(fs::directory_iterator(cache_ + "/weights"), {}), 2);
}

INSTANTIATE_TEST_SUITE_P(CopiedAndMapped, CacheTest, ::testing::Values(1000, 70'000));

}  // namespace
}  // namespace tenon::prepare
