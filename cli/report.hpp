// Standard output: lines for people, or one JSON document for programs.
#pragma once

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "command.hpp"
#include "terminal.hpp"

namespace tenon::cli {

using Json = nlohmann::ordered_json;

class Report {
 public:
  /// --json and --quiet.
  void declare(Arguments& arguments);

  bool is_quiet() const { return quiet_; }
  bool is_json() const { return json_; }

  /// Printed unless --json or --quiet is given.
  template <class... Values>
  void line(std::string_view pattern, const Values&... values) const {
    write_line(formatted(pattern, values...));
  }

  /// Printed if --json is given, with the format's version in front.
  void document(const Json& content) const;

 private:
  void write_line(const std::string& text) const;

  bool json_ = false;
  bool quiet_ = false;
};

/// From now on reports go to standard error, because results go to standard output.
void report_to_standard_error();

/// Prints an error as the JSON document of --json, unless a document has been printed already.
void print_refusal(ErrorKind kind, const std::string& message);

/// "1.25 ms"
std::string duration_text(double seconds);

}  // namespace tenon::cli
