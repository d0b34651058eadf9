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

}  // namespace

PortFiles assign(const std::vector<std::string>& arguments, const std::vector<TensorInfo>& ports,
                 const char* role, const char* flag) {
  std::vector<std::string> names;
  std::vector<std::string> bare_names;
  for (const TensorInfo& port : ports) {
    names.push_back(in_quotes(port.name));
    bare_names.push_back(port.name);
  }
  Assignments values(ports.size());
  std::optional<std::string> common;
  for (const std::string& argument : arguments) {
    const std::optional<std::size_t> named = port_named_in(argument, ports);
    // A file whose own name holds "=" is told from NAME=FILE by existing, or by a "/" before it.
    const std::size_t sign = argument.find('=');
    std::error_code ignored;
    if (!named && sign < argument.find('/') && !std::filesystem::exists(argument, ignored)) {
      const std::string typed = argument.substr(0, sign);
      fail_input("the model has no {0} {1}{2}; its {0}s are {3}", role, in_quotes(typed),
                 suggestion(typed, bare_names), joined(names));
    }
    if (!named && ports.size() > 1 && !common && formats::holds_several(argument)) {
      common = argument;
      continue;
    }
    if (!named && ports.size() != 1) {
      fail_input("the model has {} {}s ({}); say which is meant with {} NAME={}", ports.size(),
                 role, joined(names), flag, printable(argument));
    }
    const std::size_t index = named.value_or(0);
    if (values[index]) fail_input("{} {} is given twice", role, names[index]);
    values[index] = argument.substr(named ? ports[index].name.size() + 1 : 0);
  }
  if (!common) return {values};
  const auto served = std::count(values.begin(), values.end(), std::nullopt);
  if (served == 0) fail_input("{}: each {} has a file already", printable(*common), role);
  for (auto& value : values) value = value.value_or(*common);
  return {values, served > 1 ? common : std::nullopt};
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
