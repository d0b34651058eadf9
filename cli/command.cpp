#include "command.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>

#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"
#include "help.hpp"
#include "parser.hpp"

namespace tenon::cli {
namespace {

using Text = const std::string&;

template <class Number>
Number parse_number(const std::string& flag, std::string_view text) {
  const std::optional<Number> value = number_in<Number>(text);
  if (!value || !(*value >= 0)) {
    fail_input("{}: expected a {}number, 0 or more, but got {}", flag,
               std::is_integral_v<Number> ? "whole " : "", in_quotes(text));
  }
  return *value;
}

/// A whole number, and perhaps a unit: kB is 1000 bytes, and KiB 1024.
std::size_t parse_byte_count(const std::string& flag, const std::string& text) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  std::string unit;
  for (const unsigned char letter : std::string_view(end)) {
    if (letter != ' ') unit += static_cast<char>(std::tolower(letter));
  }
  if (unit.ends_with('b')) unit.pop_back();
  const bool is_binary = unit.size() == 2 && unit.back() == 'i';
  if (is_binary) unit.pop_back();
  const std::size_t power = unit.empty() ? 0 : std::string_view(" kmgtpe").find(unit);
  bool is_valid = error == std::errc() && unit.size() <= 1 && power != std::string_view::npos;
  for (std::size_t i = 0; is_valid && i < power; ++i) {
    is_valid = !__builtin_mul_overflow(count, is_binary ? 1024 : 1000, &count);
  }
  if (!is_valid || count > PTRDIFF_MAX) {
    fail_input("{}: expected a size such as 5000, 64MB or 2GiB, but got {}", flag, in_quotes(text));
  }
  return count;
}

template <class Number, class Target>
Argument number(const std::string& name, Target& value, const std::string& help) {
  return {name, std::is_integral_v<Number> ? "N" : "X", help,
          [name, &value](Text text) { value = parse_number<Number>(name, text); }};
}

template <class T>
Argument argument_for(const std::string& name, T& value, const std::string& help) {
  if constexpr (std::is_same_v<T, bool>) {
    return {name, "", help, [&value](Text) { value = true; }};
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    const auto use = [&value](Text text) { value.push_back(text); };
    return {.name = name, .value = "TEXT", .help = help, .use = use, .repeats = true};
  } else if constexpr (std::is_convertible_v<std::string, T>) {
    return {name, "TEXT", help, [&value](Text text) { value = text; }};
  } else if constexpr (std::is_same_v<T, std::optional<double>>) {
    return number<double>(name, value, help);
  } else {
    return number<std::int64_t>(name, value, help);
  }
}

Argument named_numbers(const std::string& flag, const std::string& help,
                       const std::function<void(Text, std::int64_t)>& set) {
  const auto use = [flag, set](Text text) {
    const std::size_t sign = text.rfind('=');
    if (sign == std::string::npos)
      fail_input("{}: expected NAME=N, but got {}", flag, in_quotes(text));
    set(text.substr(0, sign), parse_number<std::int64_t>(flag, text.substr(sign + 1)));
  };
  return {.name = flag, .value = "NAME=N", .help = help, .use = use, .repeats = true};
}

}  // namespace

template <class T>
void Arguments::optional(const std::string& name, T& value, const std::string& help) {
  parser_.add(argument_for(name, value, help));
}

template <class T>
void Arguments::required(const std::string& name, T& value, const std::string& help) {
  parser_.add(argument_for(name, value, help)).is_required = true;
}

template void Arguments::optional(Text, bool&, Text);
template void Arguments::optional(Text, std::int64_t&, Text);
template void Arguments::optional(Text, std::string&, Text);
template void Arguments::optional(Text, std::optional<double>&, Text);
template void Arguments::optional(Text, std::optional<std::int64_t>&, Text);
template void Arguments::optional(Text, std::optional<std::string>&, Text);
template void Arguments::optional(Text, std::vector<std::string>&, Text);
template void Arguments::required(Text, std::string&, Text);
template void Arguments::required(Text, std::vector<std::string>&, Text);

void Arguments::byte_count(const std::string& name, std::optional<std::size_t>& value,
                           const std::string& help) {
  parser_.add({name, "N", help + ", in bytes or as 64MB or 2GiB",
               [name, &value](Text text) { value = parse_byte_count(name, text); }});
}

void Arguments::choice(const std::string& name, std::optional<std::string>& value,
                       const std::vector<std::string>& words, const std::string& help) {
  const auto use = [name, words, &value](const std::string& word) {
    if (std::ranges::count(words, word) == 0) {
      fail_input("{}: expected {}, but got {}", name, joined(words, " or "), in_quotes(word));
    }
    value = word;
  };
  parser_.add({name, joined(words, "|"), help, use});
}

void Arguments::engine_options(Options& options) {
  options.threads = 0;
  optional("--device", options.device, "cpu, cuda, cuda:N, or reference for the slow interpreter");
  parser_.add(
      number<int>("--threads", options.threads, "Inference threads; 0, the default, is all"));
  optional("--precision", options.precision, "model, fast, tf32, fp16 or bf16");
  optional("--isa", options.isa, "The instruction set: " + joined(available_isas()));
  parser_.add({"--cache-dir", "TEXT", "Where prepared weights and kernels may be kept",
               [&options](Text folder) { options.cache_dir = folder; }});
  byte_count("--memory-budget", options.memory_budget, "The most memory for prepared weights");
  parser_.add({"--no-background", "",
               "Reads and packs the weights before running, on no other thread",
               [&options](Text) { options.background = false; }});
  parser_.add(
      named_numbers("--tuning", "Changes a threshold of preparation",
                    [&options](Text name, std::int64_t value) { options.tuning[name] = value; }));
  optional("--only-output", options.outputs, "Computes only the outputs that are named so");
  parser_.add(number<std::uint64_t>("--seed", options.seed, "Fixes what random operators draw"));
  optional("--timeout", options.timeout, "Ends loading or running after this many seconds");
  compiler_options(options);
}

void Arguments::compiler_options(Options& options) {
  parser_.add(named_numbers("--dim", "Fixes a size", [&options](Text name, std::int64_t size) {
    options.dims[name] = size;
  }));
  parser_.add(named_numbers(
      "--limit", "Changes a limit on the model, such as nodes or loop_trips",
      [&options](Text name, std::int64_t value) { set_limit(options.limits, name, value); }));
  optional("--override", options.overrides, "Takes this input in place of its stored value");
  optional("--derive", options.derive,
           "Adds a derivative: gradient, adjoint, tangent or jacobian, a colon, and inputs");
  optional("--disable-pass", options.disabled_passes, "Leaves an optimisation out");
}

namespace {

std::string overview(std::span<const Subcommand> subcommands) {
  std::string text = "Tenon compiles and runs ONNX models.\nUsage: tenon SUBCOMMAND [OPTIONS]\n";
  text += "\nOptions:\n" + help_row("-h,--help", "Print this help");
  text += help_row("--version", "Print the release") + "\nSubcommands:\n";
  for (const Subcommand& subcommand : subcommands)
    text += help_row(subcommand.name, subcommand.summary);
  return text + "\n" + examples_of("");
}

Status show(const std::string& text) {
  std::puts(text.c_str());
  return Status::success;
}

Status run(const Subcommand& subcommand, std::span<const std::string> words) {
  Parser parser(formatted("tenon {}", subcommand.name));
  Arguments arguments(parser);
  const Action action = subcommand.declare(arguments);
  if (parser.parse(words)) return action();
  return show(
      formatted("{}\n{}\n{}", subcommand.summary, parser.help(), examples_of(subcommand.name)));
}

}  // namespace

Status dispatch(std::span<const Subcommand> subcommands, int argc, char** argv) {
  if (argc < 2) fail_input("a subcommand is needed\n\n{}", overview(subcommands));
  const std::string first = argv[1];
  if (asks_for_help(first)) return show(overview(subcommands));
  if (first == "--version") return show(formatted("tenon {}", version()));

  const Parser parser("tenon");
  if (first.starts_with('-')) parser.refuse_unknown("flag", first, {"--help", "--version"});
  std::vector<std::string> names;
  for (const Subcommand& subcommand : subcommands) {
    if (first == subcommand.name)
      return run(subcommand, std::vector<std::string>(argv + 2, argv + argc));
    names.emplace_back(subcommand.name);
  }
  parser.refuse_unknown("subcommand", first, names);
}

}  // namespace tenon::cli
