#include "saved_outputs.hpp"

namespace tenon::cli {
namespace {

template <class T>
std::vector<T> chosen(const std::vector<T>& all, const std::vector<std::size_t>& places) {
  std::vector<T> some;
  some.reserve(places.size());
  for (const std::size_t place : places) some.push_back(all[place]);
  return some;
}

}  // namespace

SavedOutputs::SavedOutputs(const Assignments& paths, const std::vector<TensorInfo>& outputs) {
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (!paths[i]) continue;
    formats::expect_writable(*paths[i], outputs[i].type);
    const auto same = std::ranges::find(files_, *paths[i], &File::path);
    if (same != files_.end() && formats::holds_several(same->path)) {
      same->outputs.push_back(i);
    } else {
      files_.push_back({*paths[i], {i}});
    }
  }
}

Assignments SavedOutputs::paths() const {
  Assignments paths;
  for (const File& file : files_) paths.emplace_back(file.path);
  return paths;
}

void SavedOutputs::begin(const std::vector<formats::Batched>& outputs) {
  for (File& file : files_) {
    file.writer = std::make_unique<formats::TensorWriter>(file.path, chosen(outputs, file.outputs));
  }
}

void SavedOutputs::append(const std::vector<Tensor>& slices) {
  for (const File& file : files_) file.writer->append(chosen(slices, file.outputs));
}

void SavedOutputs::finish() {
  for (const File& file : files_) file.writer->finish();
}

void SavedOutputs::publish() {
  for (const File& file : files_) file.writer->publish();
}

}  // namespace tenon::cli
