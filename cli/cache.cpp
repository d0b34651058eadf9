// tenon cache: lists, verifies, prunes or clears the weights and kernels in a cache folder.
#include "prepare/cache/cache_upkeep.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

using prepare::CacheFile;

class Cache {
 public:
  void declare(Arguments& arguments) {
    arguments.required("action", action_, "list, verify, prune or clear");
    arguments.required("--cache-dir", folder_, "The cache folder");
    arguments.byte_count("--max-size", most_bytes_, "For prune: the oldest go until the rest fit");
    report_.declare(arguments);
  }

  Status run() const {
    if (most_bytes_ && action_ != "prune") fail_input("--max-size is only for prune");
    if (action_ == "list") {
      show(prepare::list_cache(folder_, false), "in the cache");
    } else if (action_ == "verify") {
      std::vector<CacheFile> files = prepare::list_cache(folder_, true);
      const size_t count = files.size();
      std::erase_if(files, [](const CacheFile& file) { return file.fault.empty(); });
      show(files, formatted("faulty, of {}", count));
      return files.empty() ? Status::success : Status::differs;
    } else if (action_ == "prune") {
      show(prepare::prune_cache(folder_, most_bytes_), "removed");
    } else if (action_ == "clear") {
      show(prepare::clear_cache(folder_), "removed");
    } else {
      fail_input("{} is not one of list, verify, prune and clear", in_quotes(action_));
    }
    return Status::success;
  }

 private:
  void show(const std::vector<CacheFile>& files, const std::string& state) const {
    constexpr std::array kinds{"weights", "source_record", "draft", "kernel"};
    Json list = Json::array();
    Json kernels = Json::array();
    std::uint64_t bytes = 0;
    for (const CacheFile& file : files) {
      const prepare::Label& label = file.label;
      const std::string status = !file.fault.empty() ? file.fault : file.is_orphan ? "orphan" : "";
      const bool is_labelled = !label.layout.empty();
      report_.line(
          "{:>12}  {}{}", file.bytes,
          printable(is_labelled ? formatted("{}: {}, {}", label.name, label.layout, label.isa)
                                : file.path),
          status.empty() ? "" : " (" + status + ")");
      Json item{{"path", file.path},
                {"kind", kinds[static_cast<int>(file.kind)]},
                {"bytes", file.bytes},
                {"fault", file.fault},
                {"orphan", file.is_orphan}};
      if (is_labelled) {
        item.update(Json{{"name", label.name},
                         {"layout", label.layout},
                         {"isa", label.isa},
                         {"processor", label.processor},
                         {"release", label.release}});
      }
      (file.kind == CacheFile::Kind::kernel ? kernels : list).push_back(item);
      bytes += file.bytes;
    }
    report_.line("{} file{} ({} bytes) {}", files.size(), files.size() == 1 ? "" : "s", bytes,
                 state);
    report_.document({{"files", list}, {"kernels", kernels}, {"bytes", bytes}});
  }

  std::string action_;
  std::string folder_;
  std::optional<std::size_t> most_bytes_;
  Report report_;
};

}  // namespace

Action declare_cache(Arguments& arguments) { return action_of<Cache>(arguments); }

}  // namespace tenon::cli
