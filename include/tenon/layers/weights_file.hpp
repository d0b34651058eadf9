// A .ponni file: Safetensors, with a version and three hashes. This header needs no Kokkos.
// Failures are std::runtime_error, with the cause and without the path.
#pragma once

#include "tenon/embed/weights.hpp"

namespace tenon::layers::internal {

inline constexpr const char* profile_version = "1";

inline std::string schema_fingerprint(const embed::Safetensors& file) {
  embed::Hash hash;
  hash.add("ponni-tensor-schema-v1\n");
  for (const auto& [name, tensor] : file.tensors) {
    std::string shape;
    for (const std::uint64_t extent : tensor.shape) {
      shape.append(shape.empty() ? "" : ",").append(std::to_string(extent));
    }
    hash.add(name).add("\t").add(tensor.type).add("\t").add(shape).add("\n");
  }
  return hash.text();
}

/// Of a file that was parsed, whose tensors know their offsets.
inline std::string payload_checksum(const embed::Safetensors& file) {
  std::multimap<std::uint64_t, std::string_view> in_order;
  for (const auto& entry : file.tensors) in_order.emplace(entry.second.offset, entry.second.bytes);
  embed::Hash hash;
  for (const auto& entry : in_order) hash.add(entry.second);
  return hash.text();
}

inline void seal_profile(embed::Safetensors& file, const std::string& model_fingerprint,
                         const std::string& target) {
  file.metadata["ponni.profile_version"] = profile_version;
  file.metadata["ponni.model_fingerprint"] = model_fingerprint;
  file.metadata["ponni.schema_fingerprint"] = schema_fingerprint(file);
  file.metadata["ponni.payload_checksum_fnv1a64"] =
      payload_checksum(embed::parse_safetensors(serialise(file)));
  file.metadata["ponni.source_framework"] = "tenon";
  file.metadata["ponni.target"] = target;
}

/// Checks the version and the hashes, and returns the fingerprint of the file's model.
inline std::string check_profile(const embed::Safetensors& file) {
  const auto entry = [&](const std::string& key) {
    const auto found = file.metadata.find(key);
    if (found != file.metadata.end()) return found->second;
    throw std::runtime_error("it is not a .ponni file: it has no Safetensors metadata for " + key);
  };
  if (const std::string version = entry("ponni.profile_version"); version != profile_version) {
    throw std::runtime_error("it has profile version " + embed::json_string(version) +
                             ", but this release reads version " + profile_version);
  }
  if (entry("ponni.schema_fingerprint") != schema_fingerprint(file)) {
    throw std::runtime_error(
        "its tensors do not match its schema fingerprint: it has been altered");
  }
  if (entry("ponni.payload_checksum_fnv1a64") != payload_checksum(file)) {
    throw std::runtime_error(
        "its data does not match its checksum: it has been altered or damaged");
  }
  return entry("ponni.model_fingerprint");
}

inline void require_fingerprint(const std::string& found, const std::string& expected) {
  if (found == expected) return;
  throw std::runtime_error("it is for another model: its fingerprint is " +
                           embed::json_string(found) + ", and this model's is " +
                           embed::json_string(expected));
}

inline const embed::Safetensors::Tensor& require_tensor(const embed::Safetensors& file,
                                                        const std::string& name,
                                                        const std::string& type,
                                                        const std::vector<std::uint64_t>& shape) {
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end()) {
    throw std::runtime_error("it lacks the tensor " + embed::json_string(name));
  }
  const embed::Safetensors::Tensor& tensor = found->second;
  if (tensor.type == type && tensor.shape == shape) return tensor;
  throw std::runtime_error("tensor " + embed::json_string(name) + " is " + tensor.type +
                           embed::list_text(tensor.shape) + ", but the model takes " + type +
                           embed::list_text(shape));
}

inline void require_tensor_count(const embed::Safetensors& file, std::size_t count) {
  if (file.tensors.size() != count) {
    throw std::runtime_error("it has tensors that the model does not take");
  }
}

template <class Scalar>
inline constexpr const char* type_name = std::is_same_v<Scalar, double> ? "F64" : "F32";

/// What the file of a template model must agree with.
struct Architecture {
  /// A line for each layer: position, label, inputs, outputs and trainable count.
  std::string sizes;
  /// A line for each layer, with its settings. The fingerprint leaves these out.
  std::string descriptions;
  std::size_t parameter_count = 0;

  std::string fingerprint() const {
    return embed::Hash().add("ponni-template-model-v1\n").add(sizes).text();
  }
};

/// The version is that of the descriptions' form. A file without the key is judged by its
/// fingerprint.
inline constexpr const char* descriptions_key = "tenon.layers.v1";

inline void require_descriptions(std::string_view found, std::string_view expected) {
  const auto take_line = [](std::string_view& text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line.empty() ? std::string("absent") : embed::json_string(line);
  };
  for (int layer = 1; !found.empty() || !expected.empty(); ++layer) {
    const std::string saved = take_line(found);
    const std::string own = take_line(expected);
    if (saved == own) continue;
    throw std::runtime_error("it is for another model, by fingerprint or settings: layer " +
                             std::to_string(layer) + " is " + saved + " there, and " + own +
                             " here");
  }
}

inline void require_parameters(const Architecture& model) {
  if (model.parameter_count == 0) throw std::runtime_error("the model has no trainable parameters");
}

template <class Scalar>
std::vector<Scalar> read_parameters(const std::string& path, const Architecture& model) {
  require_parameters(model);
  const embed::Safetensors file = embed::read_safetensors(path);
  const std::string fingerprint = check_profile(file);
  if (const auto found = file.metadata.find(descriptions_key); found != file.metadata.end()) {
    require_descriptions(found->second, model.descriptions);
  }
  require_fingerprint(fingerprint, model.fingerprint());
  const auto& tensor =
      require_tensor(file, "parameters", type_name<Scalar>, {model.parameter_count});
  require_tensor_count(file, 1);
  std::vector<Scalar> values;
  embed::append_values<Scalar>(tensor.bytes, values);
  return values;
}

template <class Scalar>
void write_parameters(const std::string& path, const Architecture& model, const Scalar* values) {
  require_parameters(model);
  embed::Safetensors file;
  file.tensors["parameters"] = embed::encode(
      type_name<Scalar>, embed::list_text({model.parameter_count}), values, model.parameter_count);
  file.metadata[descriptions_key] = model.descriptions;
  seal_profile(file, model.fingerprint(), "template");
  embed::write_safetensors(path, file);
}

}  // namespace tenon::layers::internal
