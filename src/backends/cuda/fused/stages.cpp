#include "backends/cuda/fused/stages.hpp"

#include <algorithm>
#include <map>

#include "sample/uses.hpp"

namespace tenon::cuda {
namespace {

using sample::Program;

struct Piece {
  sample::Stage stage;
  FusedSource source;
};

class StagePrinter {
 public:
  StagePrinter(const Program& whole, ElementType scalar, const Device& device)
      : whole_(whole),
        uses_(sample::find_uses(whole)),
        scalar_(scalar),
        has_tensor_cores_(device.architecture.version >= embed::first_tile_architecture),
        is_reduced_(scalar == ElementType::float32 && device.precision != Precision::model) {}

  PrintedStages run() {
    sample::Stage all{0, static_cast<int>(whole_.statements.size()), whole_, {}};
    const auto add_ports = [&](const std::vector<sample::Port>& ports, Home::Kind kind) {
      for (int i = 0; i < std::ssize(ports); ++i) {
        all.origins.push_back(ports[i].buffer);
        homes_[ports[i].buffer] = {kind, i};
      }
    };
    add_ports(whole_.inputs, Home::Kind::operand);
    add_ports(whole_.outputs, Home::Kind::result);
    if (std::optional<Piece> piece = print(std::move(all))) add(std::move(*piece));
    return std::move(printed_);
  }

 private:
  /// A stretch of the scratch memory.
  struct Slot {
    int64_t place;
    int64_t size;
    int last_reader;
  };

  std::optional<Piece> print(sample::Stage stage) const {
    const std::optional<PortTypes> ports = whole_tensor_ports(stage.program);
    if (!ports || stage.program.inputs.empty() || stage.program.outputs.empty())
      return std::nullopt;
    auto source = print_fused(stage.program, scalar_, has_tensor_cores_, *ports);
    if (!source) return std::nullopt;
    return Piece{std::move(stage), std::move(*source)};
  }

  /// At full precision a long program has loops, in which a formula stands only once or twice.
  bool is_too_long(const FusedSource& source) const {
    return source.is_slow_to_compile ||
           (is_reduced_ && source.tiles &&
            2 * source.tiles->footprint.formula_groups > embed::most_formulas);
  }

  void add(Piece piece) {
    const int first = piece.stage.first;
    if (is_too_long(piece.source) && add_halves(first, piece.stage.end)) return;
    std::vector<Home> homes;
    for (const int buffer : piece.stage.origins) {
      if (!homes_.contains(buffer)) homes_[buffer] = {Home::Kind::scratch, reserve(buffer, first)};
      homes.push_back(homes_[buffer]);
    }
    printed_.stages.push_back({std::move(piece.stage.program), std::move(piece.source), homes});
  }

  bool add_halves(int first, int end) {
    const std::optional<int> cut = sample::middle_cut(whole_, first, end);
    if (!cut) return false;
    std::optional<Piece> before = print(sample::stage_of(whole_, first, *cut, scalar_));
    std::optional<Piece> after = print(sample::stage_of(whole_, *cut, end, scalar_));
    if (!before || !after) return false;
    add(std::move(*before));
    add(std::move(*after));
    return true;
  }

  /// A place for a buffer that is written by the stage that starts at statement `first`.
  int64_t reserve(int buffer, int first) {
    const int64_t size = whole_.buffers[buffer].size();
    auto slot = std::ranges::find_if(
        slots_, [&](const Slot& old) { return old.last_reader < first && old.size >= size; });
    if (slot == slots_.end()) {
      slot = slots_.insert(slot, {printed_.scratch_values, size, 0});
      printed_.scratch_values += size;
    }
    slot->last_reader = uses_[buffer].readers.back();
    return slot->place;
  }

  const Program& whole_;
  std::vector<sample::Uses> uses_;
  ElementType scalar_;
  bool has_tensor_cores_;
  bool is_reduced_;  // The precision of the products.
  std::map<int, Home> homes_;
  std::vector<Slot> slots_;
  PrintedStages printed_;
};

}  // namespace

PrintedStages print_stages(const Program& whole, ElementType scalar, const Device& device) {
  return StagePrinter(whole, scalar, device).run();
}

}  // namespace tenon::cuda
