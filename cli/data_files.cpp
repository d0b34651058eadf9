#include "data_files.hpp"

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "formats/format.hpp"

namespace tenon::cli {
namespace {

/// The port with the longest name that starts `argument` as "NAME=". A name may hold "=" itself.
std::optional<std::size_t> port_named_in(const std::string& argument,
                                         const std::vector<TensorInfo>& ports) {
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!argument.starts_with(ports[i].name + "=")) continue;
    if (!best || ports[i].name.size() > ports[*best].name.size()) best = i;
  }
  return best;
}

/// Throws for NAME=FILE with an unknown NAME. An argument with "=" is taken as a plain path if that
/// file exists, or if a "/" comes before the "=".
void refuse_unknown_name(const std::string& argument, const std::vector<TensorInfo>& ports,
                         const char* role, const std::string& listed) {
  const std::size_t sign = argument.find('=');
  std::error_code ignored;
  if (sign >= argument.find('/') || std::filesystem::exists(argument, ignored)) return;
  std::vector<std::string> names;
  for (const TensorInfo& port : ports) names.push_back(port.name);
  const std::string typed = argument.substr(0, sign);
  fail_input("the model has no {0} {1}{2}; its {0}s are {3}", role, in_quotes(typed),
             suggestion(typed, names), listed);
}

}  // namespace

PortFiles assign(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& required,
                 const char* role, const char* flag, const std::vector<TensorInfo>& optional) {
  std::vector<TensorInfo> ports = required;
  ports.insert(ports.end(), optional.begin(), optional.end());
  std::vector<std::string> quoted;
  for (const TensorInfo& port : required) quoted.push_back(in_quotes(port.name));
  PortFiles files{.paths = Assignments(ports.size()), .has_several_ports = required.size() > 1};
  std::vector<bool> is_named(ports.size());
  for (const std::string& argument : arguments) {
    if (const auto named = port_named_in(argument, ports)) is_named[*named] = true;
  }
  const bool has_one_left =
      std::count(is_named.begin(), is_named.end() - std::ssize(optional), false) == 1;
  for (const std::string& argument : arguments) {
    const std::optional<std::size_t> named = port_named_in(argument, ports);
    if (!named) refuse_unknown_name(argument, ports, role, joined(quoted));
    if (!named && required.size() != 1) {
      if (required.empty() || files.bare || !(has_one_left || formats::holds_several(argument))) {
        fail_input("the model has {} {}s ({}); say which is meant with {} NAME={}", required.size(),
                   role, joined(quoted), flag, printable(argument));
      }
      files.bare = argument;
      continue;
    }
    const std::size_t index = named.value_or(0);
    if (files.paths[index]) fail_input("{} {} is given twice", role, in_quotes(ports[index].name));
    files.paths[index] = argument.substr(named ? ports[index].name.size() + 1 : 0);
    if (!named) files.bare = argument;
  }
  if (!files.bare || required.size() == 1) return files;
  for (std::size_t i = 0; i < required.size(); ++i) {
    if (files.paths[i]) continue;
    files.paths[i] = files.bare;
    files.named_parts.insert(i);
  }
  if (files.named_parts.empty())
    fail_input("{}: each {} has a file already", printable(*files.bare), role);
  if (files.named_parts.size() == 1) files.named_parts.clear();
  return files;
}

bool is_same_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  if (a == formats::standard_stream || b == formats::standard_stream) return a == b;
  return fs::weakly_canonical(fs::absolute(a)) == fs::weakly_canonical(fs::absolute(b));
}

void protect_files(Assignments sources, const Assignments& targets, const char* flag) {
  for (const auto& target : targets) {
    if (!target || *target == formats::standard_stream) continue;
    for (const auto& source : sources) {
      if (source && is_same_file(*source, *target)) {
        fail_input("{}: {} would overwrite a file that this run uses", printable(*target), flag);
      }
    }
    sources.push_back(target);
  }
}

}  // namespace tenon::cli
