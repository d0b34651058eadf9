#include "mpi/model_files.hpp"

#include <set>

#include "base/text.hpp"
#include "onnx/reader.hpp"
#include "onnx/tensor_reader.hpp"
#include "system/byte_source.hpp"

namespace tenon::mpi {
namespace {

enum class Kind { model, function, graph, node, attribute, sparse_tensor, tensor };

struct Nesting {
  Kind outer;
  std::uint32_t field;
  Kind inner;
};

/// Each way from a ModelProto to a TensorProto, by the field numbers of onnx.proto.
constexpr Nesting nestings[] = {
    {Kind::model, 7, Kind::graph},
    {Kind::model, 25, Kind::function},
    {Kind::function, 7, Kind::node},
    {Kind::function, 11, Kind::attribute},
    {Kind::graph, 1, Kind::node},
    {Kind::graph, 5, Kind::tensor},
    {Kind::graph, 15, Kind::sparse_tensor},
    {Kind::node, 5, Kind::attribute},
    {Kind::attribute, 5, Kind::tensor},
    {Kind::attribute, 6, Kind::graph},
    {Kind::attribute, 22, Kind::sparse_tensor},
    {Kind::sparse_tensor, 1, Kind::tensor},
    {Kind::sparse_tensor, 2, Kind::tensor},
};

void find_locations(onnx::Message message, Kind kind, std::set<std::string>& locations) {
  constexpr std::uint32_t external_data = 13;
  constexpr std::uint32_t data_location = 14;
  std::string location;
  bool is_external = false;
  while (message.next()) {
    if (kind == Kind::tensor && message.field() == external_data) {
      const auto [key, value] = onnx::read_entry(message.message());
      if (key == "location") location = value;
    }
    if (kind == Kind::tensor && message.field() == data_location)
      is_external = message.integer() == 1;
    for (const auto& [outer, field, inner] : nestings) {
      if (outer == kind && field == message.field())
        find_locations(message.message(), inner, locations);
    }
  }
  if (!is_external) return;
  const std::filesystem::path path = std::filesystem::path(location).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == "..")
    fail_invalid("its external data {} is outside the model's folder", in_quotes(location));
  locations.insert(path.string());
}

}  // namespace

std::vector<std::string> list_model_files(const std::filesystem::path& model,
                                          const Limits& limits) try {
  // The reader refuses what is no model, and external data that is missing or lies elsewhere.
  onnx::read_model(model.string(), limits);
  const auto source = open_file(model.string());
  const auto bytes = source->map();
  std::set<std::string> locations;
  find_locations(onnx::Message({bytes.get(), source->size()}), Kind::model, locations);
  std::vector<std::string> files{model.filename().string()};
  locations.erase(files[0]);
  files.insert(files.end(), locations.begin(), locations.end());
  return files;
} catch (const Error& error) {
  throw error.at(printable(model.string()));
}

}  // namespace tenon::mpi
