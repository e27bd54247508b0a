// Checks the class and the wording of an error.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "symx/error.hpp"

namespace tests {

template <class E>
testing::AssertionResult throws(const std::function<void()>& action, std::string_view class_name,
                                std::initializer_list<std::string_view> words) {
  try {
    action();
  } catch (const E& error) {
    const std::string message = error.what();
    if (!message.starts_with(class_name)) {
      return testing::AssertionFailure() << "'" << message << "' does not begin with " << class_name;
    }
    for (const std::string_view word : words) {
      if (message.find(word) == std::string::npos) {
        return testing::AssertionFailure() << "'" << message << "' lacks '" << word << "'";
      }
    }
    return testing::AssertionSuccess();
  } catch (const symx::Error& error) {
    return testing::AssertionFailure() << "another error was thrown: " << error.what();
  }
  return testing::AssertionFailure() << "no error was thrown";
}

}  // namespace tests

/// The expression must throw symx's error `Class`, with each of the remaining arguments in its message.
#define EXPECT_ERROR(Class, expression, ...) \
  EXPECT_TRUE(::tests::throws<::symx::Class>([&] { static_cast<void>(expression); }, #Class, {__VA_ARGS__}))
