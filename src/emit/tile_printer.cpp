#include "emit/tile_printer.hpp"

#include <algorithm>
#include <utility>

#include "base/function_ref.hpp"
#include "emit/program_printer.hpp"
#include "emit/repeated_blocks.hpp"

namespace tenon::emit {
namespace {

using namespace sample;
using Role = Buffer::Role;

/// A range of a buffer that is in a tile.
struct Piece {
  int64_t offset;
  int64_t size;
  std::string name;
  bool is_gathered = false;
};

/// Where a buffer's values are: in pieces, in each lane's own array, or in both.
struct Home {
  std::vector<Piece> pieces;
  bool is_declared = false;
};

/// Whether it takes a GPU about a dozen instructions or more, even at a reduced precision.
bool is_long_formula(const ir::Instruction& instruction) {
  using enum ir::Function;
  constexpr std::array quick{square_root, round_down, round_up,     round_even, tanh,  sigmoid,
                             silu,        hard_swish, hard_sigmoid, leaky_relu, chain, softsign};
  return info(instruction.function).family == ir::Family::real &&
         std::ranges::count(quick, instruction.function) == 0;
}

class TilePrinter {
 public:
  TilePrinter(const Program& program, const std::vector<std::string>& names)
      : program_(program),
        names_(names),
        uses_(find_uses(program)),
        homes_(names.size()),
        expressions_(cpp_dialect, out_) {}

  std::optional<PrintedTiles> run() {
    out_.line("using Value [[maybe_unused]] = typename Warp::Value;");
    for (int next = 0; next < std::ssize(program_.statements);) {
      const std::optional<RepeatedBlock> block = repeated_block_at(program_, uses_, next);
      if (block) {
        print_loop(next, *block);
      } else {
        print(next);
      }
      next += block ? block->length * block->trips : 1;
    }
    out_.comment("The outputs");
    for (const Port& output : program_.outputs) print_output(output.buffer);
    if (expressions_.uses_guard()) return std::nullopt;
    std::vector<embed::Layer> layers;
    for (const Statement& statement : program_.statements) {
      if (const auto found = as_vector_layer(program_, statement)) layers.push_back(found->layer);
    }
    embed::TileFootprint footprint = tile_footprint(program_);
    footprint.printed_groups = printed_groups_;
    footprint.formula_groups = formula_groups_;
    return PrintedTiles{out_.text(), layers, footprint, printed_statements_};
  }

 private:
  void print(int index) {
    const Statement& statement = program_.statements[index];
    if (index == 0 || program_.statements[index - 1].name != statement.name)
      out_.comment(for_comment(statement.name));
    if (element_count(statement.extents) >= embed::group_size) ++printed_statements_;
    if (!print_layer(statement) && !print_each(statement) && !print_fold(statement))
      print_plain(statement);
  }

  /// Prints the first trip, with a variable for each carried buffer.
  void print_loop(int first, const RepeatedBlock& block) {
    const auto kept = [&](int buffer) {
      return formatted("embed::keep({})",
                       source({buffer, 0, {1}}, program_.buffers[buffer].size()));
    };
    out_.comment(formatted("{} blocks that differ only in their weights", block.trips));
    std::vector<Home> variables;
    for (const CarriedBuffer& carried : block.carried) {
      const std::string name = tile_name(carried.before);
      out_.line("auto {} = {};", name, kept(carried.before));
      variables.push_back({{{0, program_.buffers[carried.before].size(), name}}});
    }
    const std::vector<Home> outside = homes_;
    out_.line(R"(_Pragma("unroll 1"))");
    out_.open(formatted("for (int trip = 0; trip < {}; ++trip)", block.trips));
    for (const auto& [buffer, step] : block.parameter_steps) {
      out_.line("const auto* {} = parameters + {} + trip * {};", names_[buffer],
                program_.buffers[buffer].offset, step);
      homes_[buffer].is_declared = true;
    }
    for (size_t i = 0; i < variables.size(); ++i) homes_[block.carried[i].before] = variables[i];
    for (int index = first; index < first + block.length; ++index) print(index);
    // A value may be computed from any of the variables, so none changes until all are known.
    for (size_t i = 0; i < variables.size(); ++i)
      out_.line("const auto next_{} = {};", i, kept(block.carried[i].after));
    for (size_t i = 0; i < variables.size(); ++i)
      out_.line("{} = next_{};", variables[i].pieces[0].name, i);
    out_.close();
    homes_ = outside;
    for (size_t i = 0; i < variables.size(); ++i) homes_[block.carried[i].last] = variables[i];
  }

  bool print_layer(const Statement& statement) {
    const std::optional<VectorLayer> found = as_vector_layer(program_, statement);
    if (!found) return false;
    const int neurons = found->layer.neurons;
    printed_groups_ += embed::group_count(neurons);
    const std::string product =
        formatted("embed::layer<{}>(warp, {})", neurons, source(found->x, found->layer.depth));
    const std::string name = tile_name(statement.target.buffer);
    out_.line("const auto {} = {};", name, product);
    if (found->addend) {
      const std::string addend = source(*found->addend, neurons);
      define_each(statement.target, neurons, {name, addend}, [] { return "x0 + x1"; });
    } else {
      homes_[statement.target.buffer].pieces.push_back({statement.target.offset, neurons, name});
    }
    return true;
  }

  bool print_each(const Statement& statement) {
    const auto* assign = statement.as<Assign>();
    const auto is_tile = [&](const Access& access) { return is_in_tile(access); };
    if (assign == nullptr || statement.target.strides != Dims{1} || reads_its_target(statement) ||
        std::ranges::none_of(statement.sources, is_tile)) {
      return false;
    }
    if (std::ranges::any_of(assign->expression.instructions, is_long_formula))
      formula_groups_ += embed::group_count(static_cast<int>(statement.extents[0]));
    std::vector<std::string> sources;
    std::vector<std::string> operands;
    for (const Access& access : statement.sources) {
      operands.push_back(formatted("x{}", sources.size()));
      sources.push_back(source(access, statement.extents[0]));
    }
    define_each(statement.target, statement.extents[0], sources,
                [&] { return expressions_.print(assign->expression, operands); });
    return true;
  }

  bool print_fold(const Statement& statement) {
    const auto* fold = statement.as<Fold>();
    if (fold == nullptr || fold->kind >= ir::Reduction::arg_maximum || statement.reduced != 1 ||
        statement.extents.size() != 1 || !is_in_tile(statement.sources[0])) {
      return false;
    }
    const std::string values = source(statement.sources[0], statement.extents[0]);
    const ElementType type = program_.buffers[statement.sources[0].buffer].type;
    constexpr ElementType wide = ElementType::float64;
    make_own(statement.target.buffer);
    homes_[statement.target.buffer].pieces.clear();
    out_.line("{}[{}] = embed::fold(warp, {}, [](Value a, Value b) {{ return {}; }}, {});",
              names_[statement.target.buffer], statement.target.offset,
              expressions_.number(identity_of(fold->kind, wide).real(), wide),
              expressions_.call(combiner(fold->kind), type, "a", "b"), values);
    return true;
  }

  void print_plain(const Statement& statement) {
    for_each_access(statement, [&](const Access& access, bool is_target) {
      make_own(access.buffer);
      if (is_target) homes_[access.buffer].pieces.clear();
    });
    print_statement(program_, statement, names_, cpp_dialect, out_, expressions_);
  }

  void print_output(int index) {
    const Buffer& buffer = program_.buffers[index];
    int64_t in_pieces = 0;
    for (const Piece& piece : homes_[index].pieces) in_pieces += piece.size;
    if (in_pieces < buffer.size()) {
      make_own(index);
      return out_.line("outputs.template store<{}, {}>({});", buffer.size(), buffer.offset,
                       names_[index]);
    }
    for (const Piece& piece : homes_[index].pieces)
      out_.line("outputs.template write<{}>(warp, {});", buffer.offset + piece.offset, piece.name);
  }

  /// A result with one reader is computed where it is read.
  void define_each(const Access& target, int64_t size, const std::vector<std::string>& sources,
                   FunctionRef<std::string()> result) {
    const bool is_output = program_.buffers[target.buffer].role == Role::output;
    const bool is_kept = uses_[target.buffer].readers.size() > (is_output ? 0 : 1);
    std::vector<std::string> arguments;
    for (size_t i = 0; i < sources.size(); ++i) arguments.push_back(formatted("Value x{}", i));
    const std::string name = tile_name(target.buffer);
    out_.open(formatted("const auto {} = {}embed::each<{}>(warp, []({})", name,
                        is_kept ? "embed::keep(" : "", size, joined(arguments)));
    out_.line("return {};", result());
    out_.close(formatted(", {}){};", joined(sources), is_kept ? ")" : ""));
    homes_[target.buffer].pieces.push_back({target.offset, size, name});
  }

  bool is_in_tile(const Access& access) const {
    const bool is_input = program_.buffers[access.buffer].role == Role::input;
    return access.strides == Dims{1} && (is_input || !homes_[access.buffer].pieces.empty());
  }

  /// The text of a source for `size` elements of an access with one loop.
  std::string source(const Access& access, int64_t size) {
    const Buffer& buffer = program_.buffers[access.buffer];
    const int64_t step = access.strides[0];
    if (step == 1 && buffer.role == Role::input)
      return formatted("inputs.template read<{}, {}>(warp)", size, buffer.offset + access.offset);
    for (const Piece& piece : homes_[access.buffer].pieces) {
      const int64_t first = access.offset - piece.offset;
      const int64_t rest = piece.size - first - size;
      const bool has_whole_groups =
          first % embed::group_size == 0 && (rest == 0 || size % embed::group_size == 0);
      if (step != 1 || first < 0 || rest < 0 || !has_whole_groups) continue;
      return size == piece.size ? piece.name
                                : formatted("embed::slice<{}, {}>({})", size, first, piece.name);
    }
    make_own(access.buffer);
    const std::string& name = names_[access.buffer];
    const std::string start = access.offset == 0 ? name : formatted("{} + {}", name, access.offset);
    const std::string sizes = step == 1 ? formatted("{}", size) : formatted("{}, {}", size, step);
    if (buffer.role == Role::parameter)
      return formatted("embed::repeat<{}>(warp, {})", sizes, start);
    if (step == 0)
      return formatted("embed::broadcast<{}>(warp, {}[{}])", size, name, access.offset);
    return formatted("embed::spread<{}>(warp, {})", sizes, start);
  }

  /// Declares a buffer as each lane's own array, and gathers into it the pieces that are in tiles.
  void make_own(int index) {
    const Buffer& buffer = program_.buffers[index];
    const std::string& name = names_[index];
    if (!std::exchange(homes_[index].is_declared, true)) {
      if (buffer.literal) {
        out_.line(cpp_dialect.literal, name, expressions_.number(*buffer.literal, buffer.type));
      } else if (buffer.role == Role::parameter) {
        out_.line("const auto* {} = parameters + {};", name, buffer.offset);
      } else {
        out_.line("Value {}[{}];", name, std::max<int64_t>(buffer.size(), 1));
      }
      if (buffer.role == Role::input && buffer.size() > 0)
        out_.line("inputs.template load<{}, {}>({});", buffer.size(), buffer.offset, name);
    }
    for (Piece& piece : homes_[index].pieces) {
      if (std::exchange(piece.is_gathered, true)) continue;
      out_.line("embed::gather(warp, {} + {}, {});", name, piece.offset, piece.name);
    }
  }

  std::string tile_name(int buffer) {
    return "tile_" + tile_names_.add(program_.buffers[buffer].name);
  }

  const Program& program_;
  const std::vector<std::string>& names_;
  std::vector<Uses> uses_;
  std::vector<Home> homes_;
  int printed_groups_ = 0;
  int formula_groups_ = 0;
  int printed_statements_ = 0;
  Identifiers tile_names_;
  Source out_{2};
  ExpressionPrinter expressions_;
};

}  // namespace

std::string PrintedTiles::footprint_text() const {
  return formatted("{{{}, {}, {}, {}, {}, {}}}", footprint.squares, footprint.neuron_groups,
                   footprint.widest_layer, footprint.printed_groups, footprint.formula_groups,
                   footprint.live_values);
}

std::optional<PrintedTiles> print_tiles(const Program& program,
                                        const std::vector<std::string>& names) {
  const auto is_checked = [&](const Port& input) {
    return !is_float(program.buffers[input.buffer].type);
  };
  const auto is_table = [](const Buffer& buffer) {
    return buffer.role == Role::parameter && !buffer.literal && !is_float(buffer.type);
  };
  if (!suits_tensor_cores(program) || std::ranges::any_of(program.inputs, is_checked) ||
      std::ranges::any_of(program.buffers, is_table)) {
    return std::nullopt;
  }
  return TilePrinter(program, names).run();
}

}  // namespace tenon::emit
