// The statements of a per-sample program, as calls of SIMD routines over a tile of samples.
#pragma once

#include "backends/cpu/map_program.hpp"
#include "prepare/store.hpp"
#include "sample/dense_layer.hpp"
#include "system/parallel.hpp"

namespace tenon::cpu {

/// A tile is laid out in one of two ways, and both give the same bits.
enum class Lanes {
  samples,   ///< buffer[element][sample]. No width wastes a lane, but the tile must be full.
  elements,  ///< buffer[sample][element]. For a few samples, and for wide layers.
};

template <class T>
struct Tile {
  Lanes lanes;
  int64_t samples;
  /// For each buffer of the program. A row is an element or a sample, as `lanes` says.
  const Rows<T>* buffers;
  /// For sharing out one large layer.
  Workers& workers;
  /// The next tile's input and output.
  std::array<Lookahead, 2>& ahead;
};

template <class T>
class Operation {
 public:
  virtual ~Operation() = default;
  virtual void run(const Tile<T>& tile) const = 0;
  /// For one sample, whose buffers are at their offsets in `workspace`, on this thread.
  virtual void run_one(T* workspace) const = 0;

  /// Each operation waits for its own weights, so the memory budget need not hold them all.
  const prepare::StepWeights* weights = nullptr;
};

/// A dense layer that the SIMD routines take: its features and its neurons are contiguous, and its
/// outer loops share the weights and the bias.
std::optional<sample::DenseLayer> as_packed_layer(const sample::Program& program,
                                                  const sample::Statement& statement);

/// Whether `compile_operations` takes this statement.
bool can_run(const sample::Program& program, const sample::Statement& statement,
             ElementType scalar);

/// The buffers' offsets are set, with an alignment of one vector. Without `lanes_of_samples`, the
/// operations take only `Lanes::elements`.
template <class T>
std::vector<std::unique_ptr<Operation<T>>> compile_operations(const sample::Program& program,
                                                              const ir::Graph& graph,
                                                              const Isa& isa, prepare::Store& store,
                                                              bool lanes_of_samples);

}  // namespace tenon::cpu
