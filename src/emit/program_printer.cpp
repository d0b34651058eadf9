#include "emit/program_printer.hpp"

#include <cmath>

#include "base/function_ref.hpp"
#include "emit/expression_printer.hpp"
#include "sample/dense_layer.hpp"
#include "tenon/embed/summation.hpp"
#include "tensor/strided.hpp"

namespace tenon::emit {
namespace {

using namespace sample;
using ir::Function;
using ir::Reduction;

std::string index_name(size_t loop) {
  return loop < 6 ? std::string(1, "ijklmn"[loop]) : formatted("i{}", loop);
}
std::string trip_name(size_t level) { return level == 0 ? "trip" : formatted("trip{}", level); }

class ProgramPrinter {
 public:
  ProgramPrinter(const Program& program, const std::vector<std::string>& names,
                 const Dialect& dialect, Source& out, ExpressionPrinter& expressions)
      : program_(program),
        names_(names),
        dialect_(dialect),
        out_(out),
        expressions_(expressions),
        is_declared_(names.size()) {}

  void run() {
    for (const Port& port : program_.inputs) {
      const Buffer& input = program_.buffers[port.buffer];
      if (is_float(input.type) || input.size() == 0) continue;
      const Access all{port.buffer, 0, {1}};
      out_.comment(formatted("{} holds {} values", for_comment(input.name), input.type));
      declare(all);
      loops({input.size()}, 0, 1,
            [&] { out_.line("{};", expressions_.checked(element(all), input.type)); });
    }
    print(program_.statements);
  }

  void run_alone(const Statement& statement) {
    is_declared_.assign(names_.size(), true);
    std::visit([&](const auto& operation) { print(statement, operation); }, statement.operation);
  }

 private:
  void print(const std::vector<Statement>& statements) {
    const std::string* last_name = nullptr;
    for (const Statement& statement : statements) {
      if (last_name == nullptr || *last_name != statement.name)
        out_.comment(for_comment(statement.name));
      last_name = &statement.name;
      for_each_access(statement, [&](const Access& access, bool) { declare(access); });
      std::visit([&](const auto& operation) { print(statement, operation); }, statement.operation);
    }
  }

  void print(const Statement& /*statement*/, const Repeat& repeat) {
    out_.open(formatted(dialect_.loop, trip_name(trips_++), repeat.trips));
    print(repeat.body);
    out_.close();
    --trips_;
  }

  void print(const Statement& statement, const Assign& assign) {
    std::vector<std::string> operands;
    for (const Access& source : statement.sources) operands.push_back(value(source));
    store_each(statement, [&] { return expressions_.print(assign.expression, operands); });
  }

  void print(const Statement& statement, const Contract& contract) {
    const ElementType type = type_of(statement.target);
    const std::vector<Access>& in = statement.sources;
    if (!is_float(type)) {
      return accumulate(statement, value(in[2]), [&] {
        return expressions_.call(
            Function::add, type, "total",
            expressions_.call(Function::multiply, type, value(in[0]), value(in[1])));
      });
    }
    if (const auto layer = as_dense_layer(program_, statement))
      return print_dense(statement, contract, *layer);
    const std::string factors = formatted("{}, {}", value(in[0]), value(in[1]));
    const std::string bias = contract.continues ? "" : " + " + value(in[2]);
    if (is_long(statement)) return sum_long(statement, "add_product", factors, bias);
    accumulate(
        statement, contract.continues ? value(in[2]) : identity(Reduction::sum),
        [&] { return formatted(dialect_.function, "mul_add", factors + ", total"); }, bias);
  }

  void print_dense(const Statement& statement, const Contract& contract, const DenseLayer& layer) {
    if (contract.continues) return call_dense("continue_dense", layer);
    if (statement.reduced <= 1) return call_dense("dense", layer);
    // In a convolution, each tap's channels are summed apart and then added to the total.
    const auto set_each = [&](const std::string& result) {
      loops(statement.extents, 0, statement.extents.size() - statement.reduced,
            [&] { out_.line("{} = {};", element(statement.target), result); });
    };
    set_each(identity(Reduction::sum));
    call_dense("add_dense", layer);
    set_each(formatted("{} + {}", element(statement.target), value(statement.sources[2])));
  }

  void call_dense(const std::string& name, const DenseLayer& layer) {
    const bool has_bias = name == "dense";
    const Statement& statement = layer.outer;
    const TakenLoop& k = layer.depth;
    const TakenLoop& n = layer.neurons;
    const size_t x = layer.features;
    Dims steps{k.sources[1 - x], n.sources[1 - x], k.sources[x], n.target,
               has_bias ? n.sources[2] : 1};
    while (steps.size() > 1 && steps.back() == 1) steps.pop_back();
    std::string sizes = formatted("{}, {}", n.extent, k.extent);
    if (steps != Dims{n.extent}) sizes += formatted(", embed::Steps<{}>", joined(steps));
    const std::vector<Access>& in = statement.sources;
    std::vector<std::string> arguments{start(statement.target), start(in[x]), start(in[1 - x])};
    if (has_bias) arguments.push_back(start(in[2]));
    loops(statement.extents, 0, statement.extents.size(),
          [&] { out_.line("{};", routine(name.c_str(), sizes, arguments)); });
  }

  void print(Statement statement, const Fold& fold) {
    const ElementType type = type_of(statement.sources[0]);
    if (fold.kind >= Reduction::arg_maximum) {
      const TakenLoop line =
          statement.reduced > 0 ? take_loop(statement, statement.extents.size() - 1) : TakenLoop();
      const std::string sizes = formatted("{}, {}, {}", line.extent, line.sources[0],
                                          fold.kind == Reduction::arg_maximum ? "true" : "false");
      return store_each(statement, [&] {
        return position(routine("find_extreme", sizes, {start(statement.sources[0])}), line.extent);
      });
    }
    if (fold.kind == Reduction::sum && is_float(type) && is_long(statement))
      return sum_long(statement, "add", value(statement.sources[0]), "");
    accumulate(statement, identity(fold.kind), [&] {
      return expressions_.call(combiner(fold.kind), type, "total", value(statement.sources[0]));
    });
  }

  void print(const Statement& statement, const Pick& pick) {
    const Access& data = statement.sources[0];
    store_each(statement, [&] {
      const std::string picked =
          indexed("pick", pick.line, {start(data), value(statement.sources[1])});
      return is_shared(data) ? expressions_.checked(picked, type_of(data)) : picked;
    });
  }

  void print(const Statement& statement, const Put& put) {
    const std::string target = start(statement.target);
    const std::string index = value(statement.sources[1]);
    std::string update = value(statement.sources[0]);
    if (put.combine) {
      update = expressions_.call(combiner(*put.combine), type_of(statement.target),
                                 indexed("pick", put.line, {target, index}), update);
    }
    loops(statement.extents, 0, statement.extents.size(), [&] {
      out_.line("{};", indexed("put", put.line, {target, index, update}));
    });
  }

  void print(const Statement& statement, const ArgSort& order) {
    const std::string sizes =
        formatted("{}, {}, {}, {}, {}", order.line.size, order.line.step, order.target_step,
                  order.descending ? "true" : "false", order.wanted);
    loops(statement.extents, 0, statement.extents.size(), [&] {
      out_.line("{};", routine("sort_positions", sizes,
                               {expressions_.guard(), start(statement.target),
                                start(statement.sources[0])}));
    });
  }

  void print(const Statement& statement, const TreeWalk& walk) {
    const std::vector<Access>& in = statement.sources;
    const Reduction kind = walk.forest.combine;
    const std::string forest =
        formatted("embed::Forest<{}, {}, {}, {}, {}, {}>", walk.trees, walk.nodes,
                  walk.forest.depth, walk.features.size, walk.features.step, walk.targets);
    std::vector<std::string> arguments{start(statement.target)};
    for (const Access& source : in) arguments.push_back(start(source));
    loops(statement.extents, 0, statement.extents.size(), [&] {
      out_.open(formatted(dialect_.loop, "score", walk.targets));
      out_.line("{}[{}] = {};", names_[statement.target.buffer], index(statement.target, {"score"}),
                identity(kind));
      out_.close();
      out_.line("{}::score({}, [](Value a, Value b) {{ return {}; }});", forest, joined(arguments),
                expressions_.call(combiner(kind), type_of(statement.target), "a", "b"));
    });
  }

  void loops(const Dims& extents, size_t first, size_t last, FunctionRef<void()> body) {
    for (size_t loop = first; loop < last; ++loop)
      out_.open(formatted(dialect_.loop, index_name(loop), extents[loop]));
    body();
    for (size_t loop = first; loop < last; ++loop) out_.close();
  }

  void store_each(const Statement& statement, FunctionRef<std::string()> result) {
    loops(statement.extents, 0, statement.extents.size(),
          [&] { out_.line("{} = {};", element(statement.target), result()); });
  }

  /// Each element of the target: `declaration`, `step` for each term, and then `result`.
  void reduce_each(const Statement& statement, const std::string& declaration,
                   FunctionRef<std::string()> step, const std::string& result) {
    const size_t kept = statement.extents.size() - statement.reduced;
    if (kept == 0) out_.open("");
    loops(statement.extents, 0, kept, [&] {
      out_.line("{}", declaration);
      loops(statement.extents, kept, statement.extents.size(), [&] { out_.line("{};", step()); });
      out_.line("{} = {};", element(statement.target), result);
    });
    if (kept == 0) out_.close();
  }

  /// In one accumulator. `last_term` is empty, or such as " + bias[i]".
  void accumulate(const Statement& statement, const std::string& initial,
                  FunctionRef<std::string()> next, const std::string& last_term = "") {
    reduce_each(
        statement, formatted(dialect_.variable, "total", initial),
        [&] { return "total = " + next(); }, "total" + last_term);
  }

  static bool is_long(const Statement& statement) {
    const size_t loops = statement.extents.size();
    return element_count(axes_of(statement.extents, loops - statement.reduced, loops)) >
           embed::block_terms;
  }

  void sum_long(const Statement& statement, const char* method, const std::string& term,
                const std::string& last_term) {
    reduce_each(
        statement, "embed::LongSum<Value> total;",
        [&] { return formatted("total.{}({})", method, term); }, "total.total()" + last_term);
  }

  std::string identity(Reduction kind) {
    return expressions_.number(identity_of(kind, ElementType::float64).real(),
                               ElementType::float64);
  }

  /// A position along an axis, checked if the axis is too long for some number type.
  std::string position(const std::string& text, int64_t size) {
    return static_cast<double>(size) > always_exact ? expressions_.checked(text, ElementType::int64)
                                                    : text;
  }

  std::string routine(const char* name, const std::string& sizes,
                      const std::vector<std::string>& arguments) const {
    return formatted(dialect_.routine, name, sizes, joined(arguments));
  }

  std::string indexed(const char* name, const IndexedAxis& line,
                      std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), expressions_.guard());
    return routine(name, formatted("{}, {}", line.size, line.step), arguments);
  }

  ElementType type_of(const Access& access) const { return program_.buffers[access.buffer].type; }
  bool is_shared(const Access& access) const { return program_.buffers[access.buffer].is_stored(); }

  void declare(const Access& access) {
    if (is_declared_[access.buffer]) return;
    is_declared_[access.buffer] = true;
    const Buffer& buffer = program_.buffers[access.buffer];
    const std::array patterns{dialect_.input, dialect_.output, dialect_.parameter, dialect_.local};
    if (buffer.literal)
      return out_.line(dialect_.literal, names_[access.buffer],
                       expressions_.number(*buffer.literal, buffer.type));
    out_.line(patterns[static_cast<int>(buffer.role)], names_[access.buffer], buffer.offset);
  }

  /// "3 * i + j - 1", after any `terms` that are given.
  static std::string index(const Access& access, const std::vector<std::string>& terms = {}) {
    std::string text = joined(terms, " + ");
    const auto add = [&](int64_t factor, const std::string& name) {
      if (factor == 0) return;
      text += text.empty() ? (factor < 0 ? "-" : "") : (factor < 0 ? " - " : " + ");
      text += name.empty()            ? formatted("{}", std::abs(factor))
              : std::abs(factor) == 1 ? name
                                      : formatted("{} * {}", std::abs(factor), name);
    };
    for (size_t level = 0; level < access.steps.size(); ++level)
      add(access.steps[level], trip_name(level));
    for (size_t loop = 0; loop < access.strides.size(); ++loop)
      add(access.strides[loop], index_name(loop));
    add(access.offset, "");
    return text.empty() ? "0" : text;
  }

  std::string element(const Access& access) const {
    return formatted("{}[{}]", names_[access.buffer], index(access));
  }
  std::string start(const Access& access) const {
    return index(access) == "0" ? names_[access.buffer] : "&" + element(access);
  }

  /// An element in the program's number type.
  std::string value(const Access& access) {
    if (!is_shared(access)) return element(access);
    return expressions_.checked(formatted(dialect_.number, element(access)), type_of(access));
  }

  const Program& program_;
  const std::vector<std::string>& names_;
  const Dialect& dialect_;
  Source& out_;
  ExpressionPrinter& expressions_;
  std::vector<bool> is_declared_;
  size_t trips_ = 0;
};

}  // namespace

std::vector<std::string> list_unprintable(const ir::Graph& graph) {
  std::vector<std::string> obstacles;
  for (const ir::Node& node : graph.nodes) {
    if (const auto* loop = node.as<ir::Loop>()) {
      for (std::string& inner : list_unprintable(*loop->body))
        obstacles.push_back(std::move(inner));
    }
    const auto* map = node.is_constant() ? nullptr : node.as<ir::Map>();
    const std::string need = map != nullptr ? find_unprintable(map->expression) : "";
    if (need.empty()) continue;
    obstacles.push_back(formatted("node {} needs {}, but a header holds its integers in floats",
                                  in_quotes(node.name), need));
  }
  return obstacles;
}

PrintedProgram print_program(const Program& program, const std::vector<std::string>& names,
                             const Dialect& dialect, int depth) {
  Source out(depth);
  ExpressionPrinter expressions(dialect, out);
  ProgramPrinter(program, names, dialect, out, expressions).run();
  return {out.text(), expressions.uses_guard()};
}

void print_statement(const Program& program, const Statement& statement,
                     const std::vector<std::string>& names, const Dialect& dialect, Source& out,
                     ExpressionPrinter& expressions) {
  ProgramPrinter(program, names, dialect, out, expressions).run_alone(statement);
}

}  // namespace tenon::emit
