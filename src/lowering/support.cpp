#include "lowering/support.hpp"

#include <set>

#include "ops/table.hpp"

namespace tenon::lowering {
namespace {

/// How to get a model without an operator that Tenon lacks, if there is a known way.
std::string way_out_for(const onnx::Node& node) {
  static const std::map<std::string, const char*> by_domain{
      {"com.microsoft", "if ONNX Runtime optimised this model, use the file from before that"},
      {"com.microsoft.nchwc", "ONNX Runtime optimised it for one processor; use the original file"},
      {"com.ms.internal.nhwc", "ONNX Runtime optimised it for one device; use the original file"},
      {"ai.onnx.contrib", "tokenise or decode the data outside the model"},
      {"ai.onnx.preview", "inline its function body, with onnx.inliner"},
      {"ai.onnx.preview.training", "export the plain model, and use the option derive"},
      {"org.pytorch.aten", "export the model without PyTorch's ATen fallback"}};
  if (const auto found = by_domain.find(node.domain); found != by_domain.end())
    return formatted(": {}", found->second);
  if (const ops::Operator* row = ops::find_namesake(node))
    return formatted(": Tenon has one of this name in the domain {}", in_quotes(row->domain));
  return "";
}

/// Collects the obstacles in a graph, its subgraphs and the functions that it calls.
class SupportCheck {
 public:
  explicit SupportCheck(const onnx::Model& model) : model_(model) {}

  void check(const onnx::Graph& graph, const onnx::Opsets& opsets) {
    for (const onnx::Node& node : graph.nodes) {
      check(node, opsets);
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute))
          check(**body, opsets);
      }
    }
  }

  std::vector<std::string> finish() {
    // The list grows while it is walked, as functions call others.
    for (size_t next = 0; next < called_.size();) {
      const onnx::Function& function = *called_[next++];
      onnx::Opsets opsets = function.opsets;
      opsets.insert(model_.opsets.begin(), model_.opsets.end());
      check(function.body, opsets);
    }
    std::vector<std::string> lines;
    for (const auto& [problem, nodes] : problems_) {
      const std::string others =
          nodes.size() > 1 ? formatted(" and {} more", nodes.size() - 1) : "";
      lines.push_back(formatted("{} (node {}{}){}", problem, in_quotes(label_of(*nodes[0])), others,
                                ways_out_[problem]));
    }
    return lines;
  }

  /// The operators of the nodes that have been checked.
  std::vector<std::string> operators() const { return {operators_.begin(), operators_.end()}; }

 private:
  void check(const onnx::Node& node, const onnx::Opsets& opsets) {
    if (const onnx::Function* function = find_function(model_, node)) {
      if (known_.insert(function).second) called_.push_back(function);
      return;
    }
    const std::string name =
        printable(node.domain.empty() ? node.op_type : node.domain + "." + node.op_type);
    operators_.insert(node.op_type);
    const auto opset = opsets.find(node.domain);
    if (ops::find_operator(node) == nullptr) {
      problems_["unsupported operator " + name].push_back(&node);
      ways_out_["unsupported operator " + name] = way_out_for(node);
    } else if (ops::find_operator(node)->lower == nullptr) {
      problems_[formatted("this build was cut down for {}, and lacks the operator {}",
                          models_kept(), name)]
          .push_back(&node);
    } else if (opset == opsets.end()) {
      problems_[formatted("invalid operator {}: the model does not import its domain", name)]
          .push_back(&node);
    } else if (node.domain.empty() &&
               (opset->second < ops::oldest_opset || opset->second > ops::newest_opset)) {
      const std::string problem = formatted("unsupported opset {}: Tenon reads opsets {} to {}",
                                            opset->second, ops::oldest_opset, ops::newest_opset);
      problems_[problem].push_back(&node);
      ways_out_[problem] = ": export the model for one of those, or use onnx.version_converter";
    }
  }

  const onnx::Model& model_;
  std::vector<const onnx::Function*> called_;
  std::set<std::string> operators_;
  std::set<const onnx::Function*> known_;
  std::map<std::string, std::vector<const onnx::Node*>> problems_;
  std::map<std::string, std::string> ways_out_;
};

}  // namespace

std::vector<std::string> list_operators(const onnx::Model& model) {
  SupportCheck support(model);
  support.check(model.graph, model.opsets);
  support.finish();
  return support.operators();
}

std::vector<std::string> list_unsupported(const onnx::Model& model) {
  SupportCheck support(model);
  support.check(model.graph, model.opsets);
  std::vector<std::string> lines = support.finish();
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    const bool is_tensor = input.kind == "tensor";
    if (input.kind.empty() || (is_tensor && is_supported(input.type))) continue;
    lines.push_back(formatted("unsupported type {} (input {})",
                              is_tensor ? tenon::to_string(input.type) : input.kind,
                              in_quotes(input.name)));
  }
  for (const onnx::ValueInfo& output : model.graph.outputs) {
    // The sequence of maps that ZipMap declares is given as a tensor.
    const bool is_zip_map = output.key_type != ElementType::undefined;
    const bool is_known = output.kind == "tensor" || output.kind == "sequence";
    if (output.kind.empty() || is_known || is_zip_map) continue;
    lines.push_back(
        formatted("unsupported type {} (output {})", output.kind, in_quotes(output.name)));
  }
  return lines;
}

}  // namespace tenon::lowering
