#include "generate/fortran.hpp"

#include "emit/source.hpp"
#include "generate/runtime.hpp"

namespace tenon::generate {
namespace {

/// It keeps the module's names within Fortran's 63 characters, and its lines within 132.
constexpr size_t longest_name = 32;

std::string list_ports(const sample::Program& program, const std::vector<sample::Port>& ports,
                       const char* array) {
  std::string lines;
  for (const sample::Port& port : ports) {
    const sample::Buffer& buffer = program.buffers[port.buffer];
    lines += formatted("!   {}({}:{}) is {}\n", array, buffer.offset + 1,
                       buffer.offset + buffer.size(), emit::for_comment(buffer.name));
  }
  return lines;
}

}  // namespace

void check_for_fortran(const Request& request) {
  if (request.target != "cpp")
    fail_input("--fortran wraps the plain C++ class, so it takes no other --target than cpp");
  if (request.name.size() > longest_name || request.name.starts_with('_')) {
    fail_input("{} cannot be a Fortran name here: start with a letter, and use {} at most",
               in_quotes(request.name), longest_name);
  }
}

Files fortran_files(const Compilation& compilation, const std::string& name) {
  const sample::Program& program = compilation.program;
  const std::map<std::string, std::string> values{
      {"name", name},
      {"version", TENON_VERSION},
      {"runtime_namespace", Runtime::current().name_space},
      {"ports",
       list_ports(program, program.inputs, "x") + list_ports(program, program.outputs, "y")},
      {"num_inputs", std::to_string(compilation.input_count)},
      {"num_outputs", std::to_string(compilation.output_count)},
      {"num_parameters", std::to_string(compilation.values.size())},
      {"corners", filled_template("tenon_corners.inc", {})},
  };
  return {{name + "_fortran.f90", filled_template("fortran_module.f90.in", values)},
          {name + "_bridge.cpp", filled_template("fortran_bridge.cpp.in", values)}};
}

}  // namespace tenon::generate
