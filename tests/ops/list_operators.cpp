// Prints the range of opsets, and then the table of operators, as tab-separated lines.
#include <iostream>

#include "ops/table.hpp"

int main() {
  std::cout << tenon::ops::oldest_opset << '\t' << tenon::ops::newest_opset << '\n';
  for (const tenon::ops::Operator& row : tenon::ops::all_operators())
    std::cout << row.domain << '\t' << row.name << '\t' << row.since << '\t' << row.restriction
              << '\n';
}
