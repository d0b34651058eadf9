// The JSON files of a generated folder.
#pragma once

#include "generate/compilation.hpp"
#include "generate/generator.hpp"

namespace tenon::generate {

/// weights.json: each tensor's name, type, shape and range.
std::string weights_report(const Compilation& compilation, const std::string& name,
                           const std::map<std::string, std::string>& metadata);

/// canonical_ir.json: the optimised graph.
std::string graph_report(const Compilation& compilation);

/// optimization_report.json: the passes, fusions, order, storage and checks.
std::string optimisation_report(const Compilation& compilation, const Request& request,
                                const Summary& summary);

}  // namespace tenon::generate
