// Writes a graph in Graphviz's language.
#pragma once

#include <string>
#include <string_view>

namespace symx {

class DotWriter {
 public:
  enum class Look { operation, source, stored };

  void node(const std::string& id, std::string_view label, Look look);
  /// A faint edge carries only a shape.
  void edge(const std::string& from, const std::string& to, bool faint = false);
  void begin_cluster(std::string_view label);
  void end_cluster() { nodes_ += "  }\n"; }
  std::string text() const;

 private:
  std::string nodes_;
  std::string edges_;  // last, so that they draw no node into a cluster
  int clusters_ = 0;
};

}  // namespace symx
