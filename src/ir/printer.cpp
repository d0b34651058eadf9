#include "ir/printer.hpp"

namespace tenon::ir {
namespace {

std::string text_of(const std::vector<Window>& windows) {
  std::vector<std::string> parts;
  parts.reserve(windows.size());
  for (const auto& [taps, stride, dilation, padding] : windows) {
    parts.push_back(
        formatted("taps {} stride {} dilation {} padding {}", taps, stride, dilation, padding));
  }
  return joined(parts);
}

/// The operand's index, in terms of the result's: "i1, 2*i0+1".
std::string text_of(const View& view) {
  std::vector<std::string> indices;
  for (int source = 0; source < std::ssize(view.start); ++source) {
    std::vector<std::string> terms;
    for (size_t axis = 0; axis < view.axes.size(); ++axis) {
      const int64_t step = view.axes[axis].step;
      if (view.axes[axis].source != source) continue;
      terms.push_back(step == 1 ? formatted("i{}", axis) : formatted("{}*i{}", step, axis));
    }
    if (terms.empty() || view.start[source] != 0) terms.push_back(to_string(view.start[source]));
    indices.push_back(joined(terms, "+"));
  }
  return joined(indices);
}

/// A body is told apart from others by the digests of its outputs.
std::string text_of(const Graph& body) {
  std::vector<Digest> digests;
  digests.reserve(body.outputs.size());
  for (const NodeId output : body.outputs) digests.push_back(body[output].digest);
  return joined(digests);
}

std::string text_of(const Region& region) {
  std::vector<std::string> entries;
  entries.reserve(region.entries.size());
  for (const auto& [data, indices] : region.entries) {
    entries.push_back(indices == Region::Entry::direct ? formatted("${}", data)
                                                       : formatted("${}[${}]", data, indices));
  }
  return formatted("{}{}, body {}", region.sums ? "sums of " : "", joined(entries),
                   text_of(*region.body));
}

std::string text_of(const IntegerConv& conv) {
  std::string text = text_of(conv.windows);
  for (const auto& [residual_scale, rounds, low, high] : conv.stages) {
    text += text.empty() ? "scale" : "; scale";
    if (residual_scale != 0) text += formatted(", residual by {}", residual_scale);
    if (rounds) text += formatted(", round to [{}, {}]", low, high);
  }
  if (conv.zero != 0) text += formatted("; add {}", conv.zero);
  return conv.translates ? text + "; translate" : text;
}

std::string settings_of(const Primitive& primitive) {
  using Text = std::string;
  return match(
      primitive, [](const Input& p) -> Text { return std::to_string(p.position); },
      [](const Stored& p) -> Text { return printable(p.tensor->identity()); },
      [](const Sizes& p) -> Text { return joined(p.values); },
      [](const Map& p) -> Text { return to_string(p.expression); },
      [](const View& p) -> Text { return text_of(p); },
      [](const Reduce& p) { return formatted("{} over {}", name_of(p.kind), joined(p.axes)); },
      [](const MatMul& p) -> Text {
        return (p.is_totalled ? "totalled " : "") + to_string(p.epilogue);
      },
      [](const Scatter& p) {
        return formatted("axis {}, {}", p.axis, p.combine ? name_of(*p.combine) : "replace");
      },
      [](const PrefixScan& p) { return formatted("axis {}, {}", p.axis, name_of(p.kind)); },
      [](const Sort& p) { return formatted("axis {}, {}", p.axis, p.descending ? "down" : "up"); },
      [](const Loop& p) {
        return formatted("{} trips, {} states, {} sequences, body {}", p.trips, p.state_count,
                         p.sequence_count, text_of(*p.body));
      },
      [](const Result& p) -> Text { return std::to_string(p.position); },
      [](const Recurrent& p) -> Text { return name_of(p.cell); },
      [](const RecurrentSweep& p) {
        return formatted("{}, {}", name_of(p.cell), p.is_backwards ? "backwards" : "forwards");
      },
      [](const Segments& p) -> Text { return to_string(p.count); },
      [](const Region& p) -> Text { return text_of(p); },
      [](const Conv& p) {
        return formatted("{}{}{}", text_of(p.windows), p.epilogue.empty() ? "" : "; ", p.epilogue);
      },
      [](const Pool& p) { return formatted("{}, {}", name_of(p.kind), text_of(p.windows)); },
      [](const Dequantise& p) {
        return formatted("{} from {} by {}, blocks {}{}", p.format->name, p.first, p.strides,
                         p.blocks, p.allows_rounding ? ", allows rounding" : "");
      },
      [](const IntegerConv& p) -> Text { return text_of(p); },
      [](const BytePool& p) {
        return formatted("{} less {}, {}", name_of(p.kind), p.zero, text_of(p.windows));
      },
      [](const Attention& p) -> Text {
        return (p.window == 0 && p.cap == 0 ? ""
                                            : formatted("window {}, cap {} ", p.window, p.cap)) +
               (p.drops_nan ? "drops nan" : "");
      },
      [](const LayerNorm& p) -> Text { return p.centred ? "" : "rms"; },
      [](const Forest& p) { return formatted("{}, depth {}", name_of(p.combine), p.depth); },
      []<AnyOf<Concat, Gather, GatherElements, Resample> Kind>(const Kind& p) {
        static_assert(sizeof p == sizeof p.axis, "print every setting of a primitive");
        return formatted("axis {}", p.axis);
      },
      []<AnyOf<Iota, Reshape, Softmax, Append, Lookup, Translate> Kind>(const Kind&) -> Text {
        static_assert(std::is_empty_v<Kind>, "print every setting of a primitive");
        return "";
      });
}

std::string references(const std::vector<NodeId>& ids) {
  return ids.empty() ? "" : "%" + joined(ids, ", %");
}

void print(const Graph& graph, const std::string& indent, std::string& text) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    text += formatted("{}%{} = {}{}({}) : {}", indent, id, node.is_constant() ? "constant " : "",
                      to_string(node.primitive), references(node.operands), node.type);
    text += node.name.empty() ? "\n" : formatted("  # {}\n", printable(node.name));
    if (const Graph* body = node.body()) print(*body, indent + "    ", text);
  }
  text += formatted("{}return {}\n", indent, references(graph.outputs));
}

}  // namespace

const char* name_of(const Primitive& primitive) {
  static constexpr std::array names{"input",      "stored",      "sizes",      "iota",
                                    "map",        "view",        "reshape",    "concat",
                                    "reduce",     "matmul",      "gather",     "gather_elements",
                                    "scatter",    "prefix_scan", "sort",       "loop",
                                    "result",     "conv",        "pool",       "softmax",
                                    "layer_norm", "attention",   "append",     "resample",
                                    "forest",     "lookup",      "recurrent",  "recurrent_sweep",
                                    "segments",   "region",      "dequantise", "integer_conv",
                                    "translate",  "byte_pool"};
  static_assert(names.size() == std::variant_size_v<Primitive>);
  return names[primitive.index()];
}

const char* name_of(Reduction kind) {
  static constexpr std::array names{"sum",     "product",     "maximum",
                                    "minimum", "arg_maximum", "arg_minimum"};
  return names[static_cast<int>(kind)];
}

const char* name_of(Recurrent::Cell cell) {
  static constexpr std::array names{"rnn", "gru", "gru_reset_after", "lstm"};
  return names[static_cast<int>(cell)];
}

std::string to_string(const TensorType& type) {
  return formatted("{}{}", type.element, type.shape);
}

std::string to_string(const Primitive& primitive) {
  const std::string settings = settings_of(primitive);
  return settings.empty() ? name_of(primitive)
                          : formatted("{}{{{}}}", name_of(primitive), settings);
}

std::string to_string(const Graph& graph) {
  std::string text;
  print(graph, "", text);
  return text;
}

}  // namespace tenon::ir
