#include "generate/ownership.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/text.hpp"
#include "generate/header.hpp"
#include "system/byte_source.hpp"
#include "tenon/embed/safetensors.hpp"

namespace tenon::generate {
namespace {

namespace fs = std::filesystem;

/// Empty if it cannot be read.
std::string content_of(const fs::path& path) try { return read_file(path); } catch (const Error&) {
  return "";
}

nlohmann::json report_at(const fs::path& path) {
  return nlohmann::json::parse(content_of(path), nullptr, false);
}

bool is_weights(const fs::path& file) {
  return file.extension() == ".safetensors" || file.extension() == ".ponni";
}

bool is_report(const fs::path& file) { return file.extension() == ".json"; }

bool has_seal(const fs::path& weights) try {
  return embed::read_safetensors(weights).metadata.contains("tenon.graph_hash");
} catch (const std::runtime_error&) {
  return false;
}

bool was_generated(const fs::path& path) {
  if (is_weights(path)) return has_seal(path);
  if (!is_report(path)) return content_of(path).find(" Written by Tenon ") != std::string::npos;
  const nlohmann::json report = report_at(path);
  return report.contains("format_version") &&
         (report.contains(nlohmann::json::json_pointer("/metadata/tenon.graph_hash")) ||
          report.contains("workspace_level") ||
          report.contains(nlohmann::json::json_pointer("/nodes/0/primitive")));
}

/// The generated class that the folder's weights and reports belong to. Nothing if that class is
/// `name`, or is unknown.
std::optional<std::string> other_owner(const fs::path& folder, const std::string& name) {
  for (const char* file : {"weights.json", "optimization_report.json"}) {
    const nlohmann::json report = report_at(folder / file);
    if (!report.contains("name") || !report["name"].is_string() || !was_generated(folder / file))
      continue;
    return report["name"] == name ? std::nullopt : std::optional(report["name"].get<std::string>());
  }
  // An application may keep only the header and the weights.
  std::optional<std::string> other;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    if (path.extension() != ".hpp" || !constant_in(content_of(path), "graph_hash")) continue;
    if (path.stem() == name) return std::nullopt;
    other = path.stem();
  }
  return other;
}

}  // namespace

void expect_replaceable(const std::string& folder, const std::string& name, const Files& files) {
  const std::optional<std::string> owner = other_owner(folder, name);
  for (const auto& [file, content] : files) {
    const fs::path path = fs::path(folder) / file;
    // The runtime is in a folder that is named after its contents, and classes share it.
    std::error_code ignored;
    if (fs::path(file).has_parent_path() || !fs::is_regular_file(path, ignored)) continue;
    if (!was_generated(path)) {
      fail_input(
          "{}: this is not a file as Tenon writes it, so it is not replaced; remove it, or choose "
          "another folder",
          printable(path.string()));
    }
    if (owner && (is_weights(path) || is_report(path))) {
      fail_input(
          "{0}: this folder has the weights and reports of the class {1}; give {2} a folder of its "
          "own, or compile under the name {1} to replace them",
          printable(folder), printable(*owner), name);
    }
  }
}

}  // namespace tenon::generate
