// The files that `tenon run` saves its outputs to. Outputs may share a table or an archive.
#pragma once

#include "data_files.hpp"
#include "formats/tensor_writer.hpp"

namespace tenon::cli {

class SavedOutputs {
 public:
  /// Refuses a format that cannot hold its output's declared type.
  SavedOutputs(const Assignments& paths, const std::vector<TensorInfo>& outputs);

  /// The path of each file, once.
  Assignments paths() const;

  /// Each takes all the model's outputs. Slices come in order.
  void begin(const std::vector<formats::Batched>& outputs);
  void append(const std::vector<Tensor>& slices);

  /// No file is replaced before `publish`, and a full disk shows before that.
  void finish();
  void publish();

 private:
  struct File {
    std::string path;
    std::vector<std::size_t> outputs;
    std::unique_ptr<formats::TensorWriter> writer;
  };

  std::vector<File> files_;
};

}  // namespace tenon::cli
