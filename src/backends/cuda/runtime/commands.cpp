#include "backends/cuda/runtime/commands.hpp"

namespace tenon::cuda {

void Commands::add(const Variant& variant, const Grid& grid, std::span<const std::byte> arguments) {
  launches_.push_back({&variant, grid, arguments_.size()});
  arguments_.insert(arguments_.end(), arguments.begin(), arguments.end());
  arguments_.resize(round_up(std::ssize(arguments_), alignof(std::max_align_t)));
}

void Commands::clear() {
  launches_.clear();
  arguments_.clear();
}

void Commands::list(plan::Launched& launched) const {
  for (const Entry& launch : launches_) launched.insert(launch.variant->family);
}

void Commands::compile(const Device& device, std::optional<Note> note) {
  starts_early_ = device.architecture.overlaps_kernels();
  std::map<const Variant*, Digest> keys;
  std::map<Digest, const KernelSource*> missing;
  for (const Entry& launch : launches_) {
    const Variant* variant = launch.variant;
    if (variant->function != nullptr || keys.contains(variant)) continue;
    const Digest key = keys[variant] = device.cache->key_of(variant->source);
    if (device.gpu == nullptr || device.gpu->find_kernel(key) == nullptr)
      missing[key] = &variant->source;
  }
  if (keys.empty()) return;

  const std::vector<std::pair<Digest, const KernelSource*>> work(missing.begin(), missing.end());
  std::vector<KernelCache::Entry> entries(work.size());
  Workers(std::clamp(static_cast<int>(work.size()), 1, available_cores()))
      .parallel_for(std::ssize(work), [&](int64_t i, int /*worker*/) {
        entries[i] = device.cache->get(*work[i].second, work[i].first);
      });
  for (size_t i = 0; i < work.size(); ++i) {
    if (note) (*note)(work[i].first, entries[i]);
    if (device.gpu != nullptr)
      device.gpu->load_kernel(work[i].first, entries[i].cubin, work[i].second->entry);
  }
  if (device.gpu == nullptr) return;
  for (const auto& [variant, key] : keys) variant->function = device.gpu->find_kernel(key);
}

void Commands::submit(StreamHandle stream) const {
  for (const auto& [variant, grid, start] : launches_) {
    void* arguments = const_cast<std::byte*>(&arguments_[start]);
    static constexpr LaunchAttribute early{LaunchAttribute::programmatic_stream_serialization, {1}};
    const LaunchConfiguration configuration{
        {static_cast<int>(grid.blocks), grid.blocks_y, grid.blocks_z},
        {grid.threads, 1, 1},
        grid.shared_bytes,
        stream,
        &early,
        starts_early_ ? 1 : 0};
    driver().launch(&configuration, variant->function, &arguments, nullptr);
  }
}

std::shared_ptr<OpaqueReplay> Commands::capture(const Gpu& gpu, StreamHandle idle) const {
  GraphHandle graph = nullptr;
  driver().begin_capture(idle, relaxed_capture);
  try {
    submit(idle);
  } catch (const Error&) {
    if (driver().end_capture.unchecked(idle, &graph) == 0) driver().destroy_graph.unchecked(graph);
    throw;
  }
  driver().end_capture(idle, &graph);
  const auto owner = gpu.own(graph, driver().destroy_graph);
  ReplayHandle replay = nullptr;
  driver().instantiate(&replay, graph, 0);
  return gpu.own(replay, driver().destroy_replay);
}

}  // namespace tenon::cuda
