// Does all the trips of a loop at once, where no trip needs the one before.
#pragma once

#include "ir/operations.hpp"

namespace tenon::ir {

/// The results of a Loop that has no states, from nodes that have the trips as one more axis.
/// Nothing if a node has no such form, or if a value would become large.
std::optional<Values> run_on_stacks(Builder& builder, const Loop& loop, const Values& operands);

}  // namespace tenon::ir
