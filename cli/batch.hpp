// A model's input files, run a slice of samples at a time where that gives the same results.
#pragma once

#include "open_files.hpp"

namespace tenon::cli {

class Batch {
 public:
  /// Opens a file for each required input. An optional input is read too if it was given a file, or
  /// if the file without a NAME= has an array or columns of its name. Throws for a wrong shape.
  Batch(Engine engine, PortFiles files, const FileOptions& options);

  std::int64_t samples() const { return samples_; }
  /// How many samples to run at once, so that memory does not grow with the files.
  std::int64_t slice_samples() const { return slice_samples_; }

  /// The outputs of the samples [first, first + count). Ask for ranges in rising order.
  /// An output of strings comes as positions in the classes that `whole_output` gives.
  std::vector<Tensor> run(std::int64_t first, std::int64_t count);

  /// An output's type, shape and batch axis for the whole batch, given one slice of it.
  formats::Batched whole_output(std::size_t output, const Tensor& slice) const;

  const Engine& engine() const { return engine_; }
  const std::vector<InputFile>& files() const { return files_; }
  bool reads_standard_input() const { return reads_standard_input_; }

 private:
  void slice_batch();
  void slice_single_runs();
  std::vector<Tensor> run_singly(std::int64_t first, std::int64_t count);
  std::vector<Tensor> call(const std::vector<Tensor>& inputs);

  Engine engine_;
  std::vector<InputFile> files_;
  /// For each output of strings: its classes, or else the strings of the last run.
  std::vector<formats::Classes> classes_;
  bool reads_standard_input_;
  std::optional<SampleAxes> axes_;  ///< Set if slices run as batches.
  bool runs_singly_ = false;        ///< The model takes one sample, and runs once for each.
  std::int64_t samples_ = 1;
  std::int64_t slice_samples_ = 1;
};

[[noreturn]] void refuse_uneven(const std::string& output);

}  // namespace tenon::cli
