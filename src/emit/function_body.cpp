#include "emit/function_body.hpp"

#include "emit/program_printer.hpp"

namespace tenon::emit {

using sample::Buffer;

std::vector<std::string> name_buffers(const sample::Program& program) {
  constexpr std::array prefixes{"input_", "output_", "c_", "v_", "p_"};
  std::array<Identifiers, prefixes.size()> identifiers;
  std::vector<std::string> names;
  for (const Buffer& buffer : program.buffers) {
    const bool is_stored = buffer.role == Buffer::Role::parameter && !buffer.literal;
    const size_t kind = is_stored ? prefixes.size() - 1 : static_cast<size_t>(buffer.role);
    names.push_back(prefixes[kind] + identifiers[kind].add(buffer.name));
  }
  return names;
}

std::string print_body(const sample::Schedule& schedule, const std::vector<std::string>& names) {
  const auto [statements, uses_guard] = print_program(schedule.program, names, cpp_dialect, 2);
  return uses_guard ? "    embed::Guard<Value> guard;\n\n" + statements +
                          "\n    guard.mark(outputs, num_outputs);\n"
                    : statements;
}

}  // namespace tenon::emit
