// tenon compile: a model as a header, with its weights and reports.
#include "generate/generator.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

class Compile {
 public:
  void declare(Arguments& arguments) {
    arguments.required("MODEL", request_.model, "The ONNX file");
    arguments.optional("--output-dir", request_.folder, "The folder to write");
    arguments.optional("--model-name", request_.name, "The name of the class and its header");
    arguments.optional("--target", target_, "kokkos, or cpp for plain C++17");
    arguments.optional("--workspace-level", request_.workspace_level,
                       "From 1 to 5; a higher one needs less stack");
    arguments.optional("--analyze-workspace", analyses_,
                       "Print the bytes and operations of each level");
    arguments.optional("--embed-weights", request_.embeds_weights,
                       "Put the weights in the header too");
    arguments.optional("--weights-only", request_.weights_only,
                       "Write only the weights of a retrained model");
    arguments.optional("--from-weights", request_.from_weights,
                       "Take the values from a weights file of an earlier release");
    arguments.optional("--verify", request_.verifies,
                       "Build the header with $CXX, run it and compare");
    arguments.optional("--ponni", request_.is_for_ponni,
                       "Add PONNI's class to the header, and write weights.ponni");
    arguments.optional("--fortran", request_.is_for_fortran,
                       "Add a Fortran module that calls the plain C++ class");
    arguments.compiler_options(request_.options);
    report_.declare(arguments);
  }

  Status run() {
    if (request_.folder.empty() && !analyses_) fail_input("--output-dir is required");
    request_.target = target_.value_or(request_.is_for_fortran ? "cpp" : request_.target);
    try {
      print(generate::compile(request_));
    } catch (const generate::Mismatch& mismatch) {
      report_.document({{"matches", false}, {"difference", mismatch.what()}});
      print_error(mismatch.what());
      return Status::differs;
    }
    return Status::success;
  }

 private:
  Json print(const std::string& title, const generate::Agreement& agreement) const {
    if (agreement.values == 0) {
      report_.line("{}: inconclusive, as no trial input gives a finite result", title);
    } else {
      report_.line("{}: {} samples agree with the model, largest error {:.2g}", title,
                   agreement.samples, agreement.largest_error);
    }
    return {{"values_compared", agreement.values}, {"largest_error", agreement.largest_error}};
  }

  void print(const generate::Summary& summary) const {
    report_.line("{}: {} inputs, {} outputs, {} parameters, {} bytes of workspace a sample",
                 request_.name, summary.inputs, summary.outputs, summary.parameters,
                 summary.levels[request_.workspace_level - 1].workspace_bytes);
    Json levels = Json::array();
    if (analyses_) report_.line("level  workspace bytes  operations");
    for (const auto& [bytes, operations] : summary.levels) {
      levels.push_back(
          {{"level", levels.size() + 1}, {"workspace_bytes", bytes}, {"operations", operations}});
      if (analyses_) report_.line("{:5}  {:15}  {:10}", levels.size(), bytes, operations);
    }
    Json document{{"name", request_.name},
                  {"target", request_.target},
                  {"inputs", summary.inputs},
                  {"outputs", summary.outputs},
                  {"parameters", summary.parameters},
                  {"levels", levels}};
    document["self_check"] = print("self-check", summary.self_check);
    if (request_.verifies) {
      const bool lacks_kokkos = summary.verified_target != request_.target;
      document["verification"] =
          print(lacks_kokkos ? "built as plain C++ ($CXXFLAGS finds no Kokkos)" : "built and run",
                summary.verification);
      document["verification"]["target"] = summary.verified_target;
    }
    if (!request_.folder.empty()) {
      report_.line("wrote {} in {}",
                   request_.weights_only ? "the weights" : request_.name + ".hpp and its weights",
                   printable(request_.folder));
    }
    report_.document(document);
  }

  generate::Request request_;
  std::optional<std::string> target_;
  bool analyses_ = false;
  Report report_;
};

}  // namespace

Action declare_compile(Arguments& arguments) { return action_of<Compile>(arguments); }

}  // namespace tenon::cli
