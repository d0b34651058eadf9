// The weights of a generated model: a Safetensors file with a version and three hashes.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "safetensors.hpp"

namespace tenon::embed {

inline constexpr const char* weights_format_version = "1";

/// What a generated header expects of one tensor. A model's parameters are its tensors in order.
struct ExpectedTensor {
  const char* name;
  const char* type;   ///< "F32", "F64", or "I32" for a table of integers.
  const char* shape;  ///< As `list_text` writes it.
  int size;
};

/// FNV-1a with 64 bits.
class Hash {
 public:
  explicit Hash(std::uint64_t state = 0xcbf29ce484222325) : state_(state) {}

  Hash& add(std::string_view bytes) {
    for (const unsigned char byte : bytes) state_ = (state_ ^ byte) * 0x100000001b3;
    return *this;
  }
  std::uint64_t value() const { return state_; }
  std::string text() const {
    std::string result = "fnv1a64:";
    for (int shift = 60; shift >= 0; shift -= 4) result += "0123456789abcdef"[state_ >> shift & 15];
    return result;
  }

 private:
  std::uint64_t state_;
};

/// "real" for both F32 and F64, since a file may hold a model's floats in either precision.
inline std::string kind_of(const std::string& type) {
  return type == "F32" || type == "F64" ? "real" : type;
}

/// Both hashes take the tensors in the order of their names.
inline std::string tensors_hash(const Safetensors& file) {
  Hash hash;
  for (const auto& [name, tensor] : file.tensors) {
    hash.add(name + '\t' + kind_of(tensor.type) + '\t' + list_text(tensor.shape) + '\n');
  }
  return hash.text();
}

inline std::string data_hash(const Safetensors& file) {
  Hash hash;
  for (const auto& entry : file.tensors) hash.add(entry.second.bytes);
  return hash.text();
}

inline void seal(Safetensors& file, const std::string& graph_hash) {
  file.metadata["tenon.format_version"] = weights_format_version;
  file.metadata["tenon.graph_hash"] = graph_hash;
  file.metadata["tenon.tensors_hash"] = tensors_hash(file);
  file.metadata["tenon.data_hash"] = data_hash(file);
}

/// Checks the version and the hashes, and returns the hash of the graph that the file is for.
inline std::string check_seal(const Safetensors& file) {
  const auto entry = [&](const std::string& key) {
    const auto found = file.metadata.find(key);
    if (found == file.metadata.end()) {
      fail_with("its metadata lacks " + key + "; `tenon compile` did not write it");
    }
    return found->second;
  };
  if (const std::string version = entry("tenon.format_version");
      version != weights_format_version) {
    fail_with("it has format version " + json_string(version) +
              ", but this release reads version " + weights_format_version);
  }
  if (entry("tenon.tensors_hash") != tensors_hash(file)) {
    fail_with("its list of tensors does not match its hash: it has been altered");
  }
  if (entry("tenon.data_hash") != data_hash(file)) {
    fail_with("its data does not match its hash: it has been altered or damaged");
  }
  return entry("tenon.graph_hash");
}

template <class Stored, class Scalar>
void append_values(const std::string& bytes, std::vector<Scalar>& values) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Stored)) {
    Stored value;
    std::memcpy(&value, bytes.data() + at, sizeof value);
    values.push_back(static_cast<Scalar>(value));
  }
}

template <class Stored, class Scalar>
void append_bytes(const Scalar* values, std::size_t count, std::string& bytes) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto value = static_cast<Stored>(values[i]);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

template <class Scalar>
Safetensors::Tensor encode(const std::string& type, const std::string& shape, const Scalar* values,
                           std::size_t count) {
  Safetensors::Tensor tensor{type, JsonReader(shape).numbers(), {}};
  if (type == "F32") append_bytes<float>(values, count, tensor.bytes);
  if (type == "F64") append_bytes<double>(values, count, tensor.bytes);
  if (type == "I32") append_bytes<std::int32_t>(values, count, tensor.bytes);
  return tensor;
}

/// A range of a generated header's table.
struct ExpectedTensors {
  const ExpectedTensor* first;
  std::size_t count;

  const ExpectedTensor* begin() const { return first; }
  const ExpectedTensor* end() const { return first + count; }
};

template <class Program>
ExpectedTensors tensors_of() {
  return {Program::tensors.data(), Program::tensors.size()};
}

template <class Scalar>
std::vector<Scalar> read_weights(const std::string& path, const std::string& graph_hash,
                                 ExpectedTensors expected) {
  const Safetensors file = read_safetensors(path);
  if (const std::string found = check_seal(file); found != graph_hash) {
    fail_with("it is for another graph: its hash is " + json_string(found) +
              ", and the model's is " + json_string(graph_hash) +
              ". If an earlier release wrote it, `tenon compile --from-weights` carries it over");
  }
  std::vector<Scalar> values;
  for (const ExpectedTensor& wanted : expected) {
    const auto found = file.tensors.find(wanted.name);
    if (found == file.tensors.end()) fail_with("it lacks the tensor " + json_string(wanted.name));
    const Safetensors::Tensor& tensor = found->second;
    if (kind_of(tensor.type) != kind_of(wanted.type) || list_text(tensor.shape) != wanted.shape) {
      fail_with("tensor " + json_string(wanted.name) + " is " + tensor.type +
                list_text(tensor.shape) + ", but the model takes " + wanted.type + wanted.shape);
    }
    if (tensor.type == "F32") append_values<float>(tensor.bytes, values);
    if (tensor.type == "F64") append_values<double>(tensor.bytes, values);
    if (tensor.type == "I32") append_values<std::int32_t>(tensor.bytes, values);
  }
  if (file.tensors.size() != expected.count)
    fail_with("it has tensors that the model does not take");
  return values;
}

/// Floats are saved in the precision of `Scalar`, so that nothing is lost.
template <class Scalar>
Safetensors sealed_weights(const std::string& graph_hash, ExpectedTensors expected,
                           const Scalar* values) {
  Safetensors file;
  for (const ExpectedTensor& tensor : expected) {
    const char* type = kind_of(tensor.type) != "real" ? "I32" : sizeof(Scalar) == 4 ? "F32" : "F64";
    file.tensors[tensor.name] = encode(type, tensor.shape, values, tensor.size);
    values += tensor.size;
  }
  seal(file, graph_hash);
  return file;
}

template <class Scalar>
void write_weights(const std::string& path, const std::string& graph_hash, ExpectedTensors expected,
                   const Scalar* values) {
  write_safetensors(path, sealed_weights(graph_hash, expected, values));
}

/// What is wrong with these values as a model's parameters; empty if nothing is.
template <class Scalar>
std::string find_problem(ExpectedTensors expected, const std::vector<Scalar>& all) {
  std::size_t count = 0;
  for (const ExpectedTensor& tensor : expected) count += tensor.size;
  if (all.size() != count) {
    return "got " + std::to_string(all.size()) + " values, but the model has " +
           std::to_string(count);
  }
  const Scalar* values = all.data();
  for (const ExpectedTensor& tensor : expected) {
    const bool is_table = kind_of(tensor.type) != "real";
    for (int i = 0; is_table && i < tensor.size; ++i) {
      if (std::fabs(values[i]) < 0x1p24 && std::floor(values[i]) == values[i]) continue;
      return "tensor " + json_string(tensor.name) + " holds integers, and cannot take " +
             std::to_string(values[i]);
    }
    values += tensor.size;
  }
  return "";
}

template <class Scalar>
bool all_finite(const std::vector<Scalar>& values) {
  return std::all_of(values.begin(), values.end(), [](Scalar x) { return std::isfinite(x); });
}

/// Runs `action`, and turns its failure into false and a message that names the file.
template <class Action>
bool attempt(const std::string& path, std::string* error, Action action) {
  bool has_failed = false;
  try_to(action, [&](const char* cause) {
    has_failed = true;
    if (error != nullptr) *error = path + ": " + cause;
  });
  if (!has_failed && error != nullptr) error->clear();
  return !has_failed;
}

}  // namespace tenon::embed
