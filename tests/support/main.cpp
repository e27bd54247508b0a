// Runs the tests, or one of the programs that tests start as a child process.
#include <gmock/gmock.h>

#include <string_view>

#include "support/child_process.hpp"

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == std::string_view(tests::kProbeOption)) return tests::probe_main();
  if (argc > 2 && argv[1] == std::string_view(tests::kCopyOption))
    return tests::copy_main({argv + 2, argv + argc});

  testing::InitGoogleMock(&argc, argv);
  if (RUN_ALL_TESTS() != 0) return 1;

  // CTest reports this status as a skip.
  constexpr int kAllSkipped = 77;
  const testing::UnitTest& run = *testing::UnitTest::GetInstance();
  return run.skipped_test_count() > 0 && run.successful_test_count() == 0 ? kAllSkipped : 0;
}
