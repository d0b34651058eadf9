// tenon list-passes: the optimisations, in the order in which they run.
#include "passes/passes.hpp"
#include "report.hpp"

namespace tenon::cli {
namespace {

class ListPasses {
 public:
  void declare(Arguments& arguments) { report_.declare(arguments); }

  Status run() const {
    Json list = Json::array();
    for (const passes::Pass& pass : passes::all_passes()) {
      report_.line("{:24}{}{}", pass.name, pass.description,
                   pass.is_required ? " (cannot be disabled)" : "");
      list.push_back(
          {{"name", pass.name}, {"description", pass.description}, {"required", pass.is_required}});
    }
    report_.document({{"passes", list}});
    return Status::success;
  }

 private:
  Report report_;
};

}  // namespace

Action declare_list_passes(Arguments& arguments) { return action_of<ListPasses>(arguments); }

}  // namespace tenon::cli
