#include "batch.hpp"

#include "base/text.hpp"
#include "file_shapes.hpp"
#include "system/memory.hpp"
#include "tensor/strided.hpp"

namespace tenon::cli {
namespace {

// The size of a slice's inputs and outputs. Beside copying this much, system calls cost nothing.
constexpr std::int64_t slice_bytes = 4 << 20;
// Even large samples, such as images, run several at a time, to share each read of the weights.
constexpr std::int64_t fewest_slice_samples = 16;
// Where the model runs once for each sample, the outputs' size is not known beforehand.
constexpr std::int64_t most_single_runs = 256;

/// The shape of `count` results stacked along axis 0. A leading axis of size 1 becomes that axis.
Dims stacked_shape(const Dims& one, std::int64_t count) {
  Dims shape{count};
  for (std::size_t axis = !one.empty() && one[0] == 1 ? 1 : 0; axis < one.size(); ++axis) {
    shape.push_back(one[axis]);
  }
  return shape;
}

Tensor sample_of(const Tensor& slice, std::int64_t sample, const TensorInfo& info) {
  const ConstTensorView row = narrowed(ConstTensorView(slice), 0, sample, 1);
  return Tensor::copy_of(
      {row.data, row.type, has_batch_of_one(info) ? row.shape : without_axis(row.shape, 0)});
}

}  // namespace

Batch::Batch(Engine engine, PortFiles files, const FileOptions& options)
    : engine_(std::move(engine)),
      reads_standard_input_(
          std::count(files.paths.begin(), files.paths.end(), formats::standard_stream) > 0) {
  // Strings that only a run can tell must all come from one run, to have one list.
  const bool gives_any_strings = std::ranges::any_of(engine_.outputs(), &TensorInfo::needs_values);
  const bool takes_one_sample =
      !gives_any_strings && std::ranges::all_of(engine_.inputs(), [](const TensorInfo& info) {
        return !info.needs_values() && info.shape &&
               (has_batch_of_one(info) || !has_free_size(info));
      });
  for (const TensorInfo& output : engine_.outputs()) {
    classes_.push_back(output.type == ElementType::text
                           ? std::make_shared<formats::Cells>(output.classes)
                           : nullptr);
  }
  const std::vector<Port> ports = input_ports(engine_);
  std::optional<std::size_t> bare;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const TensorInfo& info = ports[i].info;
    if (!files.paths[i] && i < engine_.inputs().size()) {
      fail_input("input {} ({}) is missing; give it with --input NAME=FILE", in_quotes(info.name),
                 info);
    }
    if (!files.paths[i] && bare && !options.columns && also_names(files_[*bare], ports[i])) {
      files.paths[i] = files.bare;
      files.named_parts.insert(i);
    }
    if (!files.paths[i]) continue;
    if (!bare && files.paths[i] == files.bare) bare = files_.size();
    files_.push_back(open_input(files, ports, i, options, takes_one_sample));
  }
  runs_singly_ = std::ranges::any_of(files_, &InputFile::has_many);
  if (!gives_any_strings) runs_singly_ ? slice_single_runs() : slice_batch();
}

void Batch::slice_batch() {
  const std::optional<SampleAxes> axes = engine_.plan().samples;
  // Independence was proved for the plan without optional inputs, so slice only if none is given.
  if (!axes || files_.size() > engine_.inputs().size()) return;
  const auto samples_of = [&](std::size_t i) { return files_[i].reader.shape()[axes->inputs[i]]; };
  for (std::size_t i = 1; i < files_.size(); ++i) {
    // An input with one sample may be broadcast to all, so inputs of unequal counts run unsliced.
    if (samples_of(i) != samples_of(0)) return;
  }
  axes_ = axes;
  samples_ = samples_of(0);
  slice_samples_ =
      std::max(fewest_slice_samples, slice_bytes / std::max<std::int64_t>(axes->bytes, 1));
}

void Batch::slice_single_runs() {
  const InputFile& first = *std::ranges::find_if(files_, &InputFile::has_many);
  samples_ = first.reader.shape()[0];
  std::int64_t sample_bytes = 1;
  for (const auto& [port, info, reader, has_many] : files_) {
    if (!has_many) continue;
    if (reader.shape()[0] != samples_) {
      fail_input("{} has {} samples, but {} has {}", first.reader.place(), samples_, reader.place(),
                 reader.shape()[0]);
    }
    sample_bytes += static_cast<std::int64_t>(byte_count(reader.type(), reader.shape())) / samples_;
  }
  slice_samples_ = std::clamp<std::int64_t>(slice_bytes / sample_bytes, 1, most_single_runs);
}

std::vector<Tensor> Batch::run(std::int64_t first, std::int64_t count) {
  if (runs_singly_) return run_singly(first, count);
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    formats::TensorReader& file = files_[i].reader;
    inputs.push_back(axes_ ? file.read({axes_->inputs[i], first, count}) : file.read_all());
  }
  return call(inputs);
}

std::vector<Tensor> Batch::run_singly(std::int64_t first, std::int64_t count) {
  std::vector<Tensor> slices;
  for (auto& [port, info, reader, has_many] : files_) {
    slices.push_back(has_many ? reader.read({0, first, count}) : reader.read_all());
  }
  std::vector<Tensor> inputs = slices;
  std::vector<Tensor> stacks;
  for (std::int64_t sample = 0; sample < count; ++sample) {
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (files_[i].has_many) inputs[i] = sample_of(slices[i], sample, files_[i].info);
    }
    const std::vector<Tensor> results = call(inputs);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Tensor& result = results[i];
      const Dims shape = stacked_shape(result.shape(), count);
      if (sample == 0) stacks.emplace_back(result.type(), shape);
      if (shape != stacks[i].shape()) refuse_uneven(engine_.outputs()[i].name);
      std::copy_n(result.view().as<char>(), result.byte_size(),
                  stacks[i].view().as<char>() + sample * result.byte_size());
    }
  }
  return stacks;
}

std::vector<Tensor> Batch::call(const std::vector<Tensor>& inputs) try {
  std::vector<AnyValue> by_port(files_.empty() ? 0 : files_.back().port + 1);
  for (std::size_t i = 0; i < files_.size(); ++i) by_port[files_[i].port] = inputs[i];
  std::vector<Tensor> results;
  for (const AnyValue& value : engine_.run_values(by_port)) {
    const auto& result = std::get<Tensor>(value);
    if (engine_.outputs()[results.size()].needs_values())
      classes_[results.size()] = std::make_shared<formats::Cells>(result.classes());
    results.push_back(result.type() == ElementType::text ? Tensor::copy_of(result.view()) : result);
  }
  return results;
} catch (const Error& error) {
  std::vector<std::string> places;
  for (const InputFile& file : files_) places.push_back(file.reader.place());
  const bool blames_files = error.kind() == ErrorKind::invalid_input && !places.empty();
  throw blames_files ? error.at(joined(places)) : error;
}

formats::Batched Batch::whole_output(std::size_t output, const Tensor& slice) const {
  const std::size_t axis = axes_ ? axes_->outputs[output] : 0;
  const Dims shape =
      axes_ || runs_singly_ ? with_axis(slice.shape(), axis, samples_) : slice.shape();
  return {{slice.type(), shape, engine_.outputs()[output].name, classes_[output]}, axis};
}

void refuse_uneven(const std::string& output) {
  fail_input(
      "output {} has another shape for each sample, so they make no one tensor; give one sample at "
      "a time",
      in_quotes(output));
}

}  // namespace tenon::cli
