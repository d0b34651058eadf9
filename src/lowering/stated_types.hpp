// Between what a value holds and how a model declares it.
#pragma once

#include "ops/contents.hpp"

namespace tenon::lowering {

/// Whether an attribute of this name, such as Cast's `to`, holds an element type.
inline bool names_a_type(std::string_view attribute) {
  return attribute == "to" || attribute == "dtype" || attribute == "output_dtype";
}

bool declares_more_than_numbers(const onnx::ValueInfo& declared);

/// For messages: "string", "sequence", "numbers".
std::string name_of(const ops::Contents* contents);

/// The same within a sentence: "strings", "a sequence", "numbers".
std::string in_words(const ops::Contents* contents);

/// It has no name and no shape, and its type is undefined for numbers.
onnx::ValueInfo stated_type_of(const ops::Contents* contents);

/// Declares a port as the numbers that stand in for `stated`.
void carry(onnx::ValueInfo& port, onnx::ValueInfo stated);

/// The same for an output. Returns how its declaration contradicts its contents, if it does.
std::string carry_output(onnx::ValueInfo& output, const ops::Contents* contents);

}  // namespace tenon::lowering
