// Rank 0 sends a model's files to each node's first rank, which writes them to shared memory. That
// rank packs the weights into a cache there, and every rank of the node maps them.
#include "backends/devices.hpp"
#include "base/text.hpp"
#include "mpi/group.hpp"
#include "mpi/model_files.hpp"
#include "mpi/node_folder.hpp"
#include "system/byte_source.hpp"
#include "system/write_file.hpp"

namespace tenon::mpi {
namespace {

namespace fs = std::filesystem;

/// Runs `work`, and puts the file's name before its errors.
template <class Work>
void on_file(const fs::path& file, Work work) {
  try {
    work(file.string());
  } catch (const Error& error) {
    throw error.at(printable(file.string()));
  }
}

/// Copies rank 0's files into each leader's `folder`. Returns the model's name within that.
std::string distribute(const Group& all, bool is_leader, const fs::path& model,
                       const Limits& limits, const fs::path& folder) {
  const Group leaders = all.part(is_leader);
  std::vector<std::string> files;
  all.run_and_share_errors([&] {
    if (all.rank() == 0) files = list_model_files(model, limits);
  });
  files.resize(all.broadcast(files.size()));
  for (std::string& file : files) {
    all.broadcast(file);
    std::string bytes;
    all.run_and_share_errors([&] {
      if (all.rank() != 0) return;
      on_file(model.parent_path() / file, [&](const auto& path) { bytes = read_file(path); });
    });
    const std::uint64_t size = all.broadcast(bytes.size());
    all.run_and_share_errors([&] { bytes.resize(is_leader ? size : 0); });
    all.run_and_share_errors([&] {
      if (!is_leader) return;
      leaders.broadcast_in_place(bytes);
      on_file(folder / file, [&](const auto& path) { write_file(path, {bytes}); });
    });
  }
  return files[0];
}

/// Loads the node's copy of the model, and waits until it is prepared. Errors name `model`, the
/// path that the user gave, in place of `copy`.
Engine load_copy(const fs::path& copy, const fs::path& model, const Options& options) {
  try {
    Engine engine(copy, options);
    engine.wait_until_prepared();
    return engine;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const std::string name = printable(copy.string());
    if (!message.starts_with(name)) throw;
    throw Error(error.kind(), printable(model.string()).append(message.substr(name.size())));
  }
}

}  // namespace

Engine load(MPI_Comm comm, const fs::path& model, const Options& options) {
  const Group all(comm);
  const Group node = all.node();
  const bool is_leader = node.rank() == 0;

  std::optional<NodeFolder> owned;
  all.run_and_share_errors([&] {
    if (is_leader) owned.emplace();
  });
  std::string folder = owned ? owned->path().string() : "";
  node.broadcast(folder);
  const fs::path files = fs::path(folder) / "model";
  const fs::path copy = files / distribute(all, is_leader, model, options.limits, files);

  Options own = options;
  all.run_and_share_errors([&] {
    const plan::DeviceKind& device = backends::find_device(own.device);
    if (device.is_numbered && own.device == device.name)
      own.device = formatted("{}:{}", device.name, node.rank() % std::max(device.count(), 1));
    if (!device.has_own_memory && device.prepares_weights && !own.cache_dir && node.size() > 1)
      own.cache_dir = descriptor_path(folder);
    // This Engine only fills the cache. Its own packed weights would be a second copy.
    if (is_leader && node.size() > 1) load_copy(copy, model, own);
  });
  std::optional<Engine> engine;
  all.run_and_share_errors([&] { engine = load_copy(copy, model, own); });
  return *engine;
}

}  // namespace tenon::mpi
