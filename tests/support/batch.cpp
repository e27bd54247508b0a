// Runs a batch of expectations, and reports each failure at the line that stated it.
#include "support/batch.hpp"

namespace tests {

Var Batch::input(const Array& value) {
  arguments_.push_back(value);
  return inputs_.emplace_back(sx::tensor(value.dtype(), value.rank()));
}

Var Batch::fixed_input(const Array& value) {
  arguments_.push_back(value);
  return inputs_.emplace_back(sx::input(value.dtype(), value.shape()));
}

void Batch::expect(const Var& result, const Array& wanted, Tolerance tolerance,
                   sx::detail::Location location) {
  results_.push_back(result);
  expectations_.push_back({wanted, tolerance, label_, location});
}

void Batch::check(const std::string& flags) const {
  ASSERT_FALSE(results_.empty());
  const sx::Outputs got = sx::function(inputs_, results_, {.flags = flags}).call(arguments_);
  for (std::size_t i = 0; i < expectations_.size(); ++i) {
    const auto& [wanted, tolerance, label, location] = expectations_[i];
    if (const auto result = matches(got[i], wanted, tolerance); !result) {
      ADD_FAILURE_AT(location.file, location.line)
          << label << (label.empty() ? "" : ": ") << result.message();
    }
  }
}

}  // namespace tests
