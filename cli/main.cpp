// The tenon command: its table of subcommands, and how it ends.
#include <algorithm>
#include <cstdio>

#include "base/text.hpp"
#include "report.hpp"

namespace tenon::cli {

Action declare_run(Arguments&);
Action declare_test(Arguments&);
Action declare_inspect(Arguments&);
Action declare_validate(Arguments&);
Action declare_bench(Arguments&);
Action declare_prepare(Arguments&);
Action declare_compile(Arguments&);
Action declare_cache(Arguments&);
Action declare_kernels(Arguments&);
Action declare_list_passes(Arguments&);
Action declare_validate_weights(Arguments&);

constexpr Subcommand subcommands[] = {
    {"run", "Run a model on data files, and compare or save its outputs", declare_run},
    {"test", "Check folders in the ONNX backend-test layout", declare_test},
    {"inspect", "Show a model's inputs, outputs, operators and plan", declare_inspect},
    {"validate", "List everything that keeps a model from running", declare_validate},
    {"bench", "Time a model", declare_bench},
    {"prepare", "Fill the cache, so that a later process starts sooner", declare_prepare},
    {"compile", "Write a model as a header for your own kernels", declare_compile},
    {"cache", "List, verify, prune or clear a cache of weights and kernels", declare_cache},
    {"kernels", "List the kernels of a device, or those that a model launches", declare_kernels},
    {"list-passes", "List the optimisations, in the order in which they run", declare_list_passes},
    {"validate-weights", "Check a generated model's weights file", declare_validate_weights},
};

}  // namespace tenon::cli

int main(int argc, char** argv) {
  using namespace tenon::cli;
  // Looked for here, because a refusal may come before the flags are parsed.
  const bool wants_json = std::count(argv, argv + argc, std::string_view("--json")) > 0;
  const auto refuse = [&](tenon::ErrorKind kind, const std::string& message) {
    if (wants_json) print_refusal(kind, message);
    std::fflush(stdout);
    print_error(message);
    return static_cast<int>(Status::refused);
  };
  try {
    const Status status = dispatch(subcommands, argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      tenon::fail_system("cannot write to standard output");
    }
    return static_cast<int>(status);
  } catch (const tenon::Error& error) {
    return refuse(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return refuse(tenon::ErrorKind::system, "out of memory");
  } catch (const std::exception& error) {
    return refuse(tenon::ErrorKind::system, error.what());
  }
}
