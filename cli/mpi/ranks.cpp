// `mpirun -n N tenon run`. Slice k is read and run by rank k mod N, and rank 0 takes the results in
// order. The other ranks only answer rank 0's orders, and it always ends with `stop`, so no rank is
// left waiting.
#include "ranks.hpp"

#include <cstdlib>

#include "base/text.hpp"
#include "mpi/group.hpp"

namespace tenon::cli {
namespace {

struct Order {
  enum Kind : std::int64_t { compute, deliver, stop } kind;
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t all_samples = 0;
};

constexpr size_t longest_message = size_t{1} << 30;  // MPI counts with an int.

void send_bytes(const void* data, size_t size, int rank) {
  for (size_t done = 0; done < size; done += longest_message) {
    const auto count = static_cast<int>(std::min(longest_message, size - done));
    MPI_Send(static_cast<const char*>(data) + done, count, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
  }
}

void receive_bytes(void* data, size_t size, int rank) {
  for (size_t done = 0; done < size; done += longest_message) {
    const auto count = static_cast<int>(std::min(longest_message, size - done));
    MPI_Recv(static_cast<char*>(data) + done, count, MPI_BYTE, rank, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
  }
}

template <class T>
void send(const T& value, int rank) {
  static_assert(std::is_trivially_copyable_v<T>);
  send_bytes(&value, sizeof value, rank);
}

template <class T>
T receive(int rank) {
  T value{};
  receive_bytes(&value, sizeof value, rank);
  return value;
}

/// A slice's outputs, or why there are none.
struct Answer {
  std::string error;
  std::vector<Tensor> outputs;
  ErrorKind kind = ErrorKind::system;
};

void send_answer(const Answer& answer) {
  send(answer.error.size(), 0);
  send_bytes(answer.error.data(), answer.error.size(), 0);
  send(answer.kind, 0);
  send(answer.outputs.size(), 0);
  for (const Tensor& output : answer.outputs) {
    send(output.type(), 0);
    send(output.shape(), 0);
    send_bytes(output.data(), output.byte_size(), 0);
  }
}

Answer receive_answer(int rank) try {
  Answer answer{std::string(receive<size_t>(rank), ' ')};
  receive_bytes(answer.error.data(), answer.error.size(), rank);
  answer.kind = receive<ErrorKind>(rank);
  answer.outputs.resize(receive<size_t>(rank));
  for (Tensor& output : answer.outputs) {
    const auto type = receive<ElementType>(rank);
    output = Tensor(type, receive<Dims>(rank));
    receive_bytes(output.data(), output.byte_size(), rank);
  }
  return answer;
} catch (const std::exception& error) {
  // The sender is in the middle of its answer, and would hear no order.
  std::fprintf(stderr, "error: %s\n", error.what());
  MPI_Abort(MPI_COMM_WORLD, 2);
  throw;
}

class MpiRanks final : public Ranks {
 public:
  MpiRanks() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  ~MpiRanks() override {
    for (int rank = 1; has_workers_ && rank < size_; ++rank) send(Order{Order::stop}, rank);
    MPI_Finalize();
  }

  std::optional<Engine> begin(const std::string& model, const Options& options,
                              const std::string& files, const OpenBatch& open) override {
    std::optional<Engine> engine;
    try {
      const mpi::Group all(MPI_COMM_WORLD);
      std::string first_files = files;
      all.broadcast(first_files);
      all.run_and_share_errors([&] {
        if (files != first_files)
          fail_input("the ranks share one run, so give each the same files");
      });
      engine = mpi::load(MPI_COMM_WORLD, model, options);
    } catch (const Error&) {
      if (rank_ == 0) throw;
      return std::nullopt;
    }
    has_workers_ = rank_ == 0;
    if (rank_ == 0) return engine;
    serve(*engine, open);
    return std::nullopt;
  }

  std::vector<Tensor> run(Batch& batch, std::int64_t first, std::int64_t count) override {
    // mpirun gives standard input to rank 0 alone.
    if (batch.reads_standard_input()) return batch.run(first, count);
    const std::int64_t slice = batch.slice_samples();
    const auto assign = [&](int rank, std::int64_t start) {
      const std::int64_t length = std::min(slice, batch.samples() - start);
      if (length > 0) send(Order{Order::compute, start, length, batch.samples()}, rank);
    };
    for (int rank = 1; first == 0 && rank < size_; ++rank) assign(rank, rank * slice);
    const auto owner = static_cast<int>(first / slice % size_);
    if (owner == 0) return batch.run(first, count);
    send(Order{Order::deliver}, owner);
    Answer answer = receive_answer(owner);
    if (!answer.error.empty())
      throw Error(answer.kind, formatted("rank {}: {}", owner, answer.error));
    assign(owner, first + size_ * slice);
    return std::move(answer.outputs);
  }

 private:
  static void serve(const Engine& engine, const OpenBatch& open) {
    std::optional<Batch> batch;
    Answer answer;
    for (auto order = receive<Order>(0); order.kind != Order::stop; order = receive<Order>(0)) {
      if (order.kind == Order::deliver) {
        send_answer(answer);
        continue;
      }
      try {
        if (!batch) batch = open(engine);
        if (batch->samples() != order.all_samples) {
          fail_input("its input has {} samples, but rank 0's has {}", batch->samples(),
                     order.all_samples);
        }
        answer = {.outputs = batch->run(order.first, order.count)};
      } catch (const Error& error) {
        answer = {.error = error.what(), .kind = error.kind()};
      } catch (const std::exception& error) {
        answer = {.error = error.what()};
      }
    }
  }

  int rank_ = 0;
  int size_ = 1;
  bool has_workers_ = false;
};

}  // namespace

std::unique_ptr<Ranks> join_mpi() {
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (size == nullptr || std::string_view(size) == "1") return nullptr;
  return std::make_unique<MpiRanks>();
}

}  // namespace tenon::cli
