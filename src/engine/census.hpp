// The kernels of a device, and those of them that a model launches.
#pragma once

#include "plan/census.hpp"
#include "tenon/tenon.hpp"

namespace tenon::engine {

/// All the kernels of a device. The machine need not have that device.
plan::Census census_of(const std::string& device);

struct ModelCensus {
  std::vector<std::string> operators;  ///< Of the graph, its subgraphs and its functions.
  plan::Census kernels;
  /// If false, `kernels` are those launched at a few sizes. Other sizes or data may launch more.
  bool is_complete = false;
};

/// `architecture` is a GPU's, as "sm_90".
ModelCensus take_census(const std::filesystem::path& model, const Options& options,
                        const std::string& architecture);

}  // namespace tenon::engine
