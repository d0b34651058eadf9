#include "prepare/loading/tuning.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "prepare/cache/block_digests.hpp"
#include "system/parallel.hpp"

namespace tenon::prepare {
namespace {

// Packing and copying are bound by memory. On 16 cores, four readers of the page cache, 64 MiB
// ahead, measured 1.8 times as quick as one.
constexpr int most_packers = 4;
constexpr int64_t most_threads = 256;
constexpr int64_t most_bytes = int64_t{1} << 50;

struct Setting {
  int64_t* value;
  int64_t least;
  int64_t most;
};

std::map<std::string, Setting> settings_of(Tuning& tuning) {
  std::map<std::string, Setting> settings{
      {"packers", {&tuning.packers, 1, most_threads}},
      {"inline_bytes", {&tuning.inline_bytes, 0, most_bytes}},
      {"device_pack_bytes", {&tuning.device_pack_bytes, 0, most_bytes}},
      {"prefetch", {&tuning.prefetch, 0, 1}},
      {"priorities", {&tuning.priorities, 0, 1}}};
  const auto add = [&](const std::string& kind, ReadSettings& reads) {
    settings[kind + ".request_bytes"] = {&reads.request_bytes, 1, most_bytes};
    settings[kind + ".readers"] = {&reads.readers, 1, most_threads};
    settings[kind + ".ahead_bytes"] = {&reads.ahead_bytes, 1, most_bytes};
  };
  add(name_of(Resource::read_cached), tuning.read_cached);
  add(name_of(Resource::read_storage), tuning.read_storage);
  add(name_of(Resource::page_in), tuning.page_in);
  return settings;
}

}  // namespace

Tuning::Tuning(const std::map<std::string, int64_t>& changes)
    : packers(std::clamp(available_cores(), 1, most_packers)) {
  read_cached.readers = std::clamp(available_cores() / 2, 1, most_packers);
  read_cached.ahead_bytes *= read_cached.readers;
  for (const auto& [name, value] : changes) {
    bool is_known = false;
    for (const auto& [full_name, setting] : settings_of(*this)) {
      if (full_name != name && !full_name.ends_with("." + name)) continue;
      if (value < setting.least || value > setting.most) {
        fail_input("the tuning {} is {}, but must be from {} to {}", in_quotes(name), value,
                   setting.least, setting.most);
      }
      *setting.value = value;
      is_known = true;
    }
    if (!is_known) fail_input("there is no tuning {}", in_quotes(name));
  }
  for (ReadSettings* reads : {&read_cached, &read_storage, &page_in}) {
    reads->request_bytes = round_up(reads->request_bytes, digest_block_bytes);
  }
}

std::map<std::string, int64_t> Tuning::list() const {
  Tuning copy = *this;
  std::map<std::string, int64_t> values;
  for (const auto& [name, setting] : settings_of(copy)) values[name] = *setting.value;
  return values;
}

const ReadSettings& Tuning::of(Resource resource) const {
  return resource == Resource::read_cached    ? read_cached
         : resource == Resource::read_storage ? read_storage
                                              : page_in;
}

Scheduler::Bounds Tuning::bounds(bool has_threads) const {
  Scheduler::Bounds bounds{.heeds_demand = priorities != 0};
  bounds.each.fill(1);
  int readers = 0;
  for (const Resource reading :
       {Resource::read_cached, Resource::read_storage, Resource::page_in}) {
    bounds.each[static_cast<int>(reading)] = static_cast<int>(of(reading).readers);
    readers = std::max(readers, static_cast<int>(of(reading).readers));
  }
  bounds.each[static_cast<int>(Resource::compute)] = static_cast<int>(packers);
  bounds.overall = has_threads ? readers + static_cast<int>(packers) + 1 : 0;
  return bounds;
}

}  // namespace tenon::prepare
