#include "generate/generator.hpp"

#include <filesystem>

#include "generate/checks.hpp"
#include "generate/fortran.hpp"
#include "generate/header.hpp"
#include "generate/migration.hpp"
#include "generate/ownership.hpp"
#include "generate/ponni.hpp"
#include "generate/reports.hpp"
#include "generate/runtime.hpp"
#include "system/byte_source.hpp"
#include "tenon/embed/weights.hpp"

namespace tenon::generate {
namespace {

void check_request(const Request& request) {
  if (!is_target(request.target))
    fail_input("{} is not a target; those are kokkos and cpp", in_quotes(request.target));
  if (request.workspace_level < 1 || request.workspace_level > sample::workspace_levels) {
    fail_input("the workspace level is {}, and must be from 1 to {}", request.workspace_level,
               sample::workspace_levels);
  }
  if (request.weights_only && request.embeds_weights)
    fail_input("--weights-only writes no header for --embed-weights to fill");
  if (!request.from_weights.empty() && !request.options.derive.empty())
    fail_input("--from-weights carries the weights of a plain header, so it takes no --derive");
  if (request.is_for_ponni && request.target != "kokkos")
    fail_input("--ponni writes a class for Kokkos, so it takes no other --target");
  check_class_name(request.name);
  if (request.is_for_fortran) check_for_fortran(request);
}

embed::Safetensors weights_of(const Compilation& compilation) {
  embed::Safetensors file;
  for (const auto& [position, name, type, shape] : compilation.parameters) {
    const sample::Buffer& buffer = compilation.program.buffers[position];
    file.tensors[name] =
        embed::encode(type, shape, compilation.values.data() + buffer.offset, buffer.size());
  }
  seal(file, compilation.graph_hash);
  return file;
}

/// A line for each of the first few tensors that the two do not have alike.
std::string list_differences(const embed::Safetensors& weights, const std::string& header) {
  constexpr size_t most_listed = 8;
  std::map<std::string, std::string> expected = tensors_in(header);
  std::vector<std::string> lines;
  for (const auto& [name, tensor] : weights.tensors) {
    const std::string given = tensor.type + embed::list_text(tensor.shape);
    const auto wanted = expected.extract(name);
    if (!wanted) {
      lines.push_back(formatted("tensor {} is not in the header", in_quotes(name)));
    } else if (wanted.mapped().substr(std::min<size_t>(3, wanted.mapped().size())) !=
                   embed::list_text(tensor.shape) ||
               wanted.mapped().starts_with('I') != given.starts_with('I')) {
      lines.push_back(formatted("tensor {} is {}, and the header takes {}", in_quotes(name),
                                printable(given), printable(wanted.mapped())));
    }
  }
  for (const auto& entry : expected)
    lines.push_back(formatted("tensor {} is only in the header", in_quotes(entry.first)));
  if (lines.empty()) return "the tensors are alike, so an operator or one of its settings differs";
  if (lines.size() > most_listed) {
    lines[most_listed] = formatted("and {} more", lines.size() - most_listed);
    lines.resize(most_listed + 1);
  }
  return joined(lines, "\n  ");
}

/// Throws unless the class in the header at `path` would load these weights.
void check_against_header(const embed::Safetensors& weights, const std::string& path) {
  std::string header;
  try {
    header = read_file(path);
  } catch (const Error& error) {
    throw error.at(printable(path));
  }
  for (const auto& [key, part] :
       {std::pair("graph_hash", "graph"), {"tensors_hash", "list of tensors"}}) {
    const std::optional<std::string> expected = constant_in(header, key);
    if (!expected) fail_input("{} is not a header that `tenon compile` wrote", printable(path));
    const std::string& found = weights.metadata.at(formatted("tenon.{}", key));
    if (*expected != found) {
      fail_input("it has another {} than {} was compiled for, so it needs a new header:\n  {}",
                 part, printable(path), list_differences(weights, header));
    }
  }
}

void build_and_verify(const Compilation& compilation, const Trials& trials, const Request& request,
                      Summary& summary) {
  const embed::Safetensors weights = weights_of(compilation);
  Request plain = request;
  plain.target = "cpp";
  Files files = Runtime::current().files(request.target == "kokkos");
  files["weights.safetensors"] = serialise(weights);
  files[request.name + ".hpp"] = header_text(compilation, request, tensors_hash(weights));
  files["plain-" + request.name + ".hpp"] = header_text(compilation, plain, tensors_hash(weights));
  verify(compilation, trials, request, files, summary);
}

Summary build_folder(Compilation& compilation, const Request& request, Files& files) {
  const std::vector<std::string>& obstacles = compilation.obstacles;
  if (!obstacles.empty()) {
    fail_unsupported("it cannot be compiled to a header:{}{}", obstacles.size() > 1 ? "\n  " : " ",
                     joined(obstacles, "\n  "));
  }
  Summary summary{compilation.input_count, compilation.output_count,
                  std::ssize(compilation.values)};
  for (const sample::Schedule& level : compilation.levels) {
    summary.levels.push_back({level.workspace * compilation.scalar_bytes(), level.operations});
  }
  const Trials trials = make_trials(compilation);
  summary.self_check = self_check(compilation, trials, request.workspace_level);
  if (request.verifies) build_and_verify(compilation, trials, request, summary);
  // After the checks, since they compare with the model and so need the model's own weights.
  if (!request.from_weights.empty()) carry_weights(request, compilation);

  const embed::Safetensors weights = weights_of(compilation);
  files["weights.safetensors"] = serialise(weights);
  files["weights.json"] = weights_report(compilation, request.name, weights.metadata);
  const std::string header = request.name + ".hpp";
  if (request.weights_only) {
    const std::filesystem::path old = std::filesystem::path(request.folder) / header;
    if (std::error_code ignored; exists(old, ignored)) check_against_header(weights, old);
    return summary;
  }
  files.merge(Runtime::current().files(request.target == "kokkos"));
  files[header] = header_text(compilation, request, tensors_hash(weights));
  if (request.is_for_fortran) files.merge(fortran_files(compilation, request.name));
  files["canonical_ir.json"] = graph_report(compilation);
  files["optimization_report.json"] = optimisation_report(compilation, request, summary);
  return summary;
}

}  // namespace

bool is_target(const std::string& name) { return name == "kokkos" || name == "cpp"; }

std::vector<std::string> list_obstacles(const std::string& model, const Options& options) {
  return compile_program(model, options, static_cast<int>(Request().workspace_level))->obstacles;
}

Summary compile(const Request& request) {
  check_request(request);
  const auto compilation =
      compile_program(request.model, request.options, static_cast<int>(request.workspace_level));
  Files files;
  Summary summary;
  try {
    summary = build_folder(*compilation, request, files);
  } catch (const Mismatch& mismatch) {
    throw Mismatch(mismatch.at(printable(request.model)).what());
  } catch (const Error& error) {
    throw error.at(printable(request.model));
  }
  if (request.is_for_ponni) adapt_for_ponni(request.name, compilation->is_double, files);
  if (request.folder.empty()) return summary;
  expect_replaceable(request.folder, request.name, files);
  write_files(request.folder, files);
  return summary;
}

int64_t validate_weights(const std::string& weights, const std::string& header) {
  try {
    const embed::Safetensors file = embed::read_safetensors(weights);
    const bool is_only_ponni = check_if_ponni(file) && !file.metadata.contains("tenon.graph_hash");
    if (!is_only_ponni || !header.empty()) check_seal(file);
    if (!header.empty()) check_against_header(file, header);
    return std::ssize(file.tensors);
  } catch (const std::runtime_error& error) {
    fail_input("{}: {}", printable(weights), error.what());
  }
}

}  // namespace tenon::generate
