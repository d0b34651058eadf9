// The ways in which the tests call a generated class, for either target. Each reads and writes
// doubles, sample by sample. harness.py adds the headers and a table of entries.
#pragma once

#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace runner {

using Values = std::vector<double>;
using Entry = Values (*)(const char* weights, const Values& inputs);

template <class Net>
Net load(const char* weights) {
  Net net;
  std::string error;
  if (*weights != 0 && !net.load_weights(weights, &error)) throw std::runtime_error(error);
  return net;
}

template <class Net>
Values one(const char* weights, const Values& inputs) {
  const Net net = load<Net>(weights);
  Values outputs;
  for (auto x = inputs.begin(); x != inputs.end(); x += Net::num_inputs) {
    typename Net::Input in;
    typename Net::Output out;
    std::copy_n(x, Net::num_inputs, in.begin());
    net.infer_one(in, out);
    outputs.insert(outputs.end(), out.begin(), out.end());
  }
  return outputs;
}

/// Each sample's outputs, and then its Jacobian.
template <class Net>
Values jacobian(const char* weights, const Values& inputs) {
  const Net net = load<Net>(weights);
  Values outputs;
  for (auto x = inputs.begin(); x != inputs.end(); x += Net::num_inputs) {
    typename Net::Input in;
    typename Net::Output out;
    typename Net::Jacobian derivatives;
    std::copy_n(x, Net::num_inputs, in.begin());
    net.jacobian_one(in, out, derivatives);
    outputs.insert(outputs.end(), out.begin(), out.end());
    outputs.insert(outputs.end(), derivatives.begin(), derivatives.end());
  }
  return outputs;
}

/// The outputs with each sample's features together, and then those with each feature's samples.
template <class Net, bool is_half = false>
Values batch(const char* weights, const Values& inputs) {
  using Scalar = typename Net::scalar_type;
  const Net net = load<Net>(weights);
  const int samples = static_cast<int>(inputs.size()) / Net::num_inputs;
  Values outputs;
  for (const bool is_left : {true, false}) {
    const auto place = [&](size_t i, int features) {
      return is_left ? i : i % features * samples + i / features;
    };
    std::vector<Scalar> x(inputs.size());
    std::vector<Scalar> y(samples * Net::num_outputs);
    for (size_t i = 0; i < x.size(); ++i) x[place(i, Net::num_inputs)] = inputs[i];
#ifdef KOKKOS_VERSION
    const auto view = [&](std::vector<Scalar>& values, int features) {
      return Kokkos::View<Scalar**, Kokkos::LayoutStride, Kokkos::HostSpace>(
          values.data(),
          Kokkos::LayoutStride(features, is_left ? 1 : samples, samples, is_left ? features : 1));
    };
    if constexpr (is_half) {
      net.infer_batch_half2(view(x, Net::num_inputs), view(y, Net::num_outputs));
    } else {
      net.infer_batch(view(x, Net::num_inputs), view(y, Net::num_outputs));
    }
    Kokkos::fence();
#else
    using Strides = typename Net::Strides;
    const Strides from = is_left ? Strides{1, Net::num_inputs} : Strides{samples, 1};
    const Strides to = is_left ? Strides{1, Net::num_outputs} : Strides{samples, 1};
    if constexpr (is_half) {
      net.infer_batch_half2(x.data(), from, y.data(), to, samples);
    } else {
      net.infer_batch(x.data(), from, y.data(), to, samples);
    }
#endif
    for (size_t i = 0; i < y.size(); ++i) outputs.push_back(y[place(i, Net::num_outputs)]);
  }
  return outputs;
}

template <class Net>
Values half(const char* weights, const Values& inputs) {
  return batch<Net, true>(weights, inputs);
}

/// Runs `ENTRY WEIGHTS` from standard input to standard output.
inline int run(const std::map<std::string, Entry>& entries, char** arguments) {
#ifdef KOKKOS_VERSION
  const Kokkos::ScopeGuard kokkos(Kokkos::InitializationSettings().set_disable_warnings(true));
#endif
  Values inputs;
  for (double value = 0; std::fread(&value, sizeof value, 1, stdin) == 1;) inputs.push_back(value);
  try {
    const Values outputs = entries.at(arguments[1])(arguments[2], inputs);
    std::fwrite(outputs.data(), sizeof(double), outputs.size(), stdout);
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}

}  // namespace runner
