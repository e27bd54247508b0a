// Runs a few long jobs at once, such as compilations.
#pragma once

#include <functional>
#include <vector>

namespace symx {

using Jobs = std::vector<std::function<void()>>;

/// The first job runs on this thread, and so does any other that has not started when its turn comes. Throws
/// the error of the foremost job that fails, once none is running.
void run_side_by_side(const Jobs& jobs);

}  // namespace symx
