#include "report.hpp"

#include <cstdio>

namespace tenon::cli {
namespace {

bool has_document = false;
bool uses_standard_error = false;

void print_line(const std::string& text) {
  Progress::erase();
  std::FILE* stream = uses_standard_error ? stderr : stdout;
  std::fprintf(stream, "%s\n", text.c_str());
  std::fflush(stream);
}

void print_document(const Json& content) {
  Json versioned{{"format_version", 1}};
  versioned.update(content);
  print_line(versioned.dump(2, ' ', false, Json::error_handler_t::replace));
  has_document = true;
}

}  // namespace

void Report::declare(Arguments& arguments) {
  arguments.optional("--json", json_, "Print the result as JSON");
  arguments.optional("--quiet", quiet_, "Print only errors; the exit status gives the result");
}

void Report::write_line(const std::string& text) const {
  if (!json_ && !quiet_) print_line(text);
}

void Report::document(const Json& content) const {
  if (json_) print_document(content);
}

void report_to_standard_error() { uses_standard_error = true; }

void print_refusal(ErrorKind kind, const std::string& message) {
  constexpr const char* kinds[] = {"invalid_model", "unsupported", "invalid_input", "system"};
  if (has_document) return;
  print_document({{"error", {{"kind", kinds[static_cast<int>(kind)]}, {"message", message}}}});
}

std::string duration_text(double seconds) {
  if (seconds >= 0.9995) return formatted("{:.2f} s", seconds);
  if (seconds >= 0.9995e-3) return formatted("{:.3g} ms", seconds * 1e3);
  if (seconds >= 0.9995e-6) return formatted("{:.3g} us", seconds * 1e6);
  return formatted("{:.3g} ns", seconds * 1e9);
}

}  // namespace tenon::cli
