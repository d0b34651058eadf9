#include "emit/workgroup_printer.hpp"

#include "emit/expression_printer.hpp"
#include "emit/wgsl.hpp"
#include "sample/vector_layers.hpp"
#include "tensor/strided.hpp"

namespace tenon::emit {
namespace {

using namespace sample;

class WorkgroupPrinter {
 public:
  WorkgroupPrinter(const Program& program, Source& out) : program_(program), out_(out) {}

  void print(const Statement& statement) {
    const std::optional<VectorLayer> found = as_vector_layer(program_, statement);
    if (found && !found->addend) {
      const auto& [neurons, depth, weights, depth_step, neuron_step, bias, bias_step] =
          found->layer;
      out_.line(
          "dense(thread, Layer({}));",
          joined(Dims{neurons, depth, start(statement.target), start(found->x), found->x.strides[0],
                      weights, depth_step, neuron_step, bias, bias_step}));
    } else {
      print_loops(statement);
    }
    out_.line("workgroupBarrier();");
  }

 private:
  /// An item is one element of the target, for one sample.
  void print_loops(const Statement& statement) {
    const size_t kept = statement.extents.size() - statement.reduced;
    int64_t inner = element_count(axes_of(statement.extents, 0, kept));
    out_.open(formatted("for (var item = thread; item < {} * tile; item += threads)", inner));
    out_.line(wgsl_dialect.constant, "sample", "item % tile");
    for (size_t loop = 0; loop < kept; ++loop) {
      inner /= statement.extents[loop];
      out_.line("let i{} = item / ({} * tile) % {};", loop, inner, statement.extents[loop]);
    }
    std::vector<std::string> operands;
    for (const Access& source : statement.sources) operands.push_back(value(source));
    const auto* assign = statement.as<Assign>();
    const std::string result = assign != nullptr ? expressions_.print(assign->expression, operands)
                                                 : accumulate(statement, operands);
    out_.line("{} = {};", value(statement.target), result);
    out_.close();
  }

  std::string accumulate(const Statement& statement, const std::vector<std::string>& operands) {
    constexpr ElementType single = ElementType::float32;
    const auto* fold = statement.as<Fold>();
    out_.line(
        wgsl_dialect.variable, "total",
        expressions_.number(fold != nullptr ? identity_of(fold->kind, single).real() : 0, single));
    const size_t rank = statement.extents.size();
    for (size_t loop = rank - statement.reduced; loop < rank; ++loop)
      out_.open(formatted(wgsl_dialect.loop, formatted("i{}", loop), statement.extents[loop]));
    const ElementType type = program_.buffers[statement.target.buffer].type;
    out_.line("total = {};",
              fold != nullptr ? expressions_.call(combiner(fold->kind), type, "total", operands[0])
                              : formatted("fma({}, {}, total)", operands[0], operands[1]));
    for (int loop = 0; loop < statement.reduced; ++loop) out_.close();
    return fold != nullptr ? "total" : "total + " + operands[2];
  }

  int64_t start(const Access& access) const {
    return program_.buffers[access.buffer].offset + access.offset;
  }

  std::string value(const Access& access) {
    const Buffer& buffer = program_.buffers[access.buffer];
    if (buffer.literal) return expressions_.number(*buffer.literal, buffer.type);
    std::string index = std::to_string(start(access));
    for (size_t loop = 0; loop < access.strides.size(); ++loop) {
      if (access.strides[loop] != 0) index += formatted(" + {} * i{}", access.strides[loop], loop);
    }
    return formatted(
        buffer.role == Buffer::Role::parameter ? "parameter({})" : "space[({}) * tile + sample]",
        index);
  }

  const Program& program_;
  Source& out_;
  ExpressionPrinter expressions_{wgsl_dialect, out_};
};

}  // namespace

void print_for_workgroup(const Program& program, Source& out) {
  WorkgroupPrinter printer(program, out);
  for (const Statement& statement : program.statements) printer.print(statement);
}

}  // namespace tenon::emit
