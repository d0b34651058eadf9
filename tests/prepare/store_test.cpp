// Manifests, priorities and residency.
#include <gmock/gmock.h>

#include <future>

#include "ir/operations.hpp"
#include "prepare/layers.hpp"
#include "refusal.hpp"

namespace tenon::prepare {
namespace {

using ::testing::ElementsAre;

const Layers::Shape small{.length = 1000};
const auto weights = own_bytes(numbered(12 * small.length));

TEST(Manifest, RefusesAReadOutsideItAndAChangeOnceFrozen) {
  const StoredTensor inside(ElementType::float32, {10}, weights, 0, "a");
  const StoredTensor outside(ElementType::float32, {10}, weights, 40, "b");
  Manifest manifest;
  manifest.add(inside);
  float value = 0;
  EXPECT_REFUSAL(manifest.read(inside, 0, 4, &value), "until");
  manifest.freeze();
  manifest.read(inside, 8, 4, &value);
  EXPECT_EQ(value, 2);
  EXPECT_REFUSAL(manifest.read(outside, 0, 4, &value), "outside");
  EXPECT_REFUSAL(manifest.read(inside, 40, 4, &value), "outside");
  EXPECT_REFUSAL(manifest.add(outside), "cannot change");
}

TEST(Store, RejectsAnObjectWithNoPublisherOrTwo) {
  ir::Facts facts;
  ir::Builder builder(facts);
  const ir::NodeId id = builder.iota(4).id();
  Store store;
  const auto declare = [&](Packing::Pack pack) {
    store.declare(builder.graph(), {&id, 1}, {"layout", ElementType::int64, {4}, std::move(pack)});
  };
  const std::array<Object, 1> stranger{std::make_shared<Tensor>()};
  EXPECT_REFUSAL(store.plan([&] { store.add_step("step", stranger); }), "no publisher");
  EXPECT_REFUSAL(store.plan([&] { declare(nullptr); }), "a layout and a function");
  const auto twice = [&] {
    declare([](auto, auto) {});
    declare([](auto, auto) {});
  };
  EXPECT_REFUSAL(store.plan(twice), "two publishers");
}

TEST(Scheduler, ATaskInheritsThePriorityOfWhatWaitsOnIt) {
  Scheduler scheduler({{1, 1, 1, 1, 1, 1}, 1});
  std::promise<void> gate;
  std::vector<std::string> order;
  const auto submit = [&](const char* name, Priority priority, std::vector<Task> after = {}) {
    return scheduler.submit({name, Resource::read_storage, priority, false, std::move(after),
                             [&, name] { order.emplace_back(name); }});
  };
  scheduler.submit({.priority = demanded, .run = [&] { gate.get_future().wait(); }});
  submit("write", when_idle);
  const Task late = submit("late", 9);
  submit("middle", 5);
  const Task last = submit("write too", when_idle);
  submit("early", 1, {late});
  std::promise<void> end;
  scheduler.submit({.priority = when_idle, .run = [&] { end.set_value(); }});
  gate.set_value();
  end.get_future().wait();
  EXPECT_THAT(order, ElementsAre("late", "early", "middle", "write", "write too"));
}

TEST(Store, AStepWaitsOnlyForItsOwnObjectsAndNeverReads) {
  std::promise<void> gate;
  const std::shared_future<void> opened = gate.get_future();
  const std::thread::id own_thread = std::this_thread::get_id();
  const auto source = std::make_shared<Watched>(weights, [&](std::uint64_t offset) {
    EXPECT_NE(std::this_thread::get_id(), own_thread);
    if (offset >= 2 * small.layer_bytes()) opened.wait();
  });
  Store store(in_background());
  const Layers layers(store, source, small);
  EXPECT_TRUE(layers.run_step(0) && layers.run_step(1));
  EXPECT_EQ(stats_of(store).counts["packs"], 2);
  gate.set_value();
  EXPECT_TRUE(layers.run());
}

TEST(Store, AStepTriesAgainIfThePrefetchThatItWaitedForFails) {
  std::promise<void> gate;
  std::atomic<int> reads = 0;
  const auto source = std::make_shared<Watched>(weights, [&](std::uint64_t /*offset*/) {
    if (reads++ > 0) return;
    gate.get_future().wait();
    throw std::bad_alloc();
  });
  Store store(in_background());
  const Layers layers(store, source, {.count = 1, .length = small.length});
  std::future<bool> step = std::async(std::launch::async, [&] { return layers.run(); });
  EXPECT_EQ(step.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  gate.set_value();
  EXPECT_TRUE(step.get());
  EXPECT_EQ(reads, 2);
}

TEST(Store, WithoutBackgroundItIsPreparedAtOnceAndStartsNoThread) {
  Settings settings = in_background();
  settings.background = false;
  Store store(settings);
  const Layers layers(store, weights, small);
  EXPECT_EQ(stats_of(store).counts["packs"], small.count);
  EXPECT_THAT(stats_of(store).threads, ::testing::Each(::testing::Pair(::testing::_, 0)));
  EXPECT_TRUE(layers.run());
}

/// Loads on demand alone, so that what is evicted does not depend on timing.
Settings with_room_for(size_t layers) {
  return {(layers + 1) * small.layer_bytes(), {}, false, false, Tuning({{"inline_bytes", 0}})};
}

TEST(Residency, ABudgetTooSmallForOneStepIsRefusedWithTheSizeThatItNeeds) {
  Store too_small({2 * small.layer_bytes() - 1});
  EXPECT_REFUSAL(Layers(too_small, weights, small), "needs 8000 bytes");
  Store enough({8000});
  EXPECT_TRUE(Layers(enough, weights, small).run());
}

TEST(Residency, ACyclicScanKeepsHitting) {
  Store store(with_room_for(4));
  const Layers layers(store, weights, small);
  for (int run = 0; run < 11; ++run) EXPECT_TRUE(layers.run());
  // LRU would reload all six in each later run. The best is 6 (6 - 4) / (6 - 1) a run.
  EXPECT_LE(stats_of(store).counts["reloads"], 24);
  EXPECT_EQ(stats_of(store).bytes["peak_resident"], 5 * small.layer_bytes());
}

TEST(Residency, IdlePlansGoFirstAndTheLeastRecentlyUsedOfThem) {
  Store store(with_room_for(4));
  const auto pair_from = [&](int first) {
    return Layers(store, weights, {.count = 2, .length = small.length, .first = first});
  };
  const Layers a = pair_from(0);
  const Layers b = pair_from(2);
  const Layers c = pair_from(4);
  EXPECT_TRUE(b.run() && a.run() && c.run() && a.run() && c.run());
  EXPECT_EQ(stats_of(store).counts["reloads"], 0);
  EXPECT_TRUE(b.run());
  EXPECT_EQ(stats_of(store).counts["reloads"], 2);
}

TEST(Residency, APinnedObjectIsNeverEvicted) {
  Store store(with_room_for(2));
  const Layers layers(store, weights, small);
  const Hold hold(layers.step(5));
  for (int run = 0; run < 2; ++run) std::thread([&] { EXPECT_TRUE(layers.run()); }).join();
  EXPECT_EQ(stats_of(store).counts["reloads"], 5);
}

}  // namespace
}  // namespace tenon::prepare
