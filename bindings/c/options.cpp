// tenon_options: an Engine's options, set by name so that new ones keep the binary interface.
#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "handles.hpp"

using namespace tenon;
using namespace tenon::c;

namespace {

template <class Number>
Number parse(std::string_view name, std::string_view text) {
  const std::optional<Number> number = number_in<Number>(text);
  if (!number)
    fail_input("{} is {}, which is not a number that it can take", name, in_quotes(text));
  return *number;
}

void set(Options& options, std::string_view name, std::string_view value) {
  if (name == "device") {
    options.device = value;
  } else if (name == "threads") {
    options.threads = parse<int>(name, value);
  } else if (name == "precision") {
    options.precision = value;
  } else if (name == "isa") {
    options.isa = value;
  } else if (name == "cache_dir") {
    options.cache_dir = value;
  } else if (name == "memory_budget") {
    options.memory_budget = parse<size_t>(name, value);
  } else if (name == "timeout") {
    options.timeout = parse<double>(name, value);
  } else if (name == "seed") {
    options.seed = parse<std::uint64_t>(name, value);
  } else if (name == "override") {
    options.overrides.emplace_back(value);
  } else if (name == "derive") {
    options.derive.emplace_back(value);
  } else if (name.starts_with("dim:")) {
    options.dims[std::string(name.substr(name.find(':') + 1))] = parse<int64_t>(name, value);
  } else if (name.starts_with("limit:")) {
    set_limit(options.limits, name.substr(name.find(':') + 1), parse<int64_t>(name, value));
  } else {
    fail_input(
        "there is no option {}; use device, threads, precision, isa, cache_dir, memory_budget, "
        "timeout, seed, override, derive, dim:NAME or limit:NAME",
        in_quotes(name));
  }
}

}  // namespace

tenon_status tenon_options_create(tenon_options** options) {
  return create(options, "options", [] { return new tenon_options; });
}

void tenon_options_destroy(tenon_options* options) { delete options; }

tenon_status tenon_options_set(tenon_options* options, const char* name, const char* value) {
  return guarded([&] {
    set(required(options, "options")->options, required(name, "name"), required(value, "value"));
  });
}

tenon_status tenon_options_set_executor(tenon_options* options, tenon_executor* executor,
                                        void* user) {
  using Work = std::function<void(int)>;
  return guarded([&] {
    required(executor, "executor");
    required(options, "options")->options.executor = [=](int count, const Work& work) {
      const auto call = [](void* job, int part) { (*static_cast<const Work*>(job))(part); };
      executor(user, count, call, const_cast<Work*>(&work));
    };
  });
}
