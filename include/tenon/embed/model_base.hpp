// What the classes of generated models have in common, whoever holds their parameters.
#pragma once

#include "batch.hpp"
#include "weights.hpp"

namespace tenon::embed {

/// `Model` derives from it, and has `view`, `get_parameters` and `set_parameters`.
template <class Model, class Program, class Scalar>
class ModelBase : public Program {
 public:
  bool load_weights(const std::string& path, std::string* error = nullptr) {
    return attempt(path, error, [&] {
      static_cast<Model*>(this)->set_parameters(
          read_weights<Scalar>(path, Program::graph_hash, tensors_of<Program>()));
    });
  }

  bool save_parameters(const std::string& path, std::string* error = nullptr) const {
    return attempt(path, error, [&] {
      require_weights(model().view(), "save_parameters");
      write_weights(path, Program::graph_hash, tensors_of<Program>(),
                    model().get_parameters().data());
    });
  }

  bool parameters_are_finite() const { return all_finite(model().get_parameters()); }

  /// How many classes an output has. An output of strings holds class numbers from 0 in their
  /// place, and a ZipMap's scores have a class for each column. Any other output has none.
  static constexpr int class_count(int output) {
    const auto i = static_cast<std::size_t>(output);
    if (i >= Program::first_classes.size() - 1) return 0;
    return Program::first_classes[i + 1] - Program::first_classes[i];
  }

  static const char* class_name(int output, int number) {
    if (number < 0 || number >= class_count(output)) {
      refuse<Program>("class_name", "output " + std::to_string(output) + " has no class " +
                                        std::to_string(number));
    }
    const int position = Program::first_classes[static_cast<std::size_t>(output)] + number;
    return Program::class_names[static_cast<std::size_t>(position)];
  }

 protected:
  static void check_parameters(const std::vector<Scalar>& values) {
    const std::string problem = find_problem(tensors_of<Program>(), values);
    if (!problem.empty()) refuse<Program>("set_parameters", problem);
  }

 private:
  const Model& model() const { return *static_cast<const Model*>(this); }
};

}  // namespace tenon::embed
