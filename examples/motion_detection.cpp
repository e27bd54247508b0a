// Finds what moves between the frames of a film: grey, blur, difference, threshold.
#include <symx/symx.hpp>

#include <array>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/image.hpp"
#include "support/netpbm.hpp"
#include "support/output_file.hpp"
#include "support/program.hpp"

namespace sx = symx;
using sx::all, sx::Array, sx::newaxis, sx::Var;

namespace {

constexpr std::string_view kUsage =
    "[PICTURE.png [FRAMES...]]\n"
    "Says how much moves at each frame, and where, and draws its trail over the last frame.\n"
    "FRAMES are PGM or PPM files, with one or more frames in each. `ffmpeg -i film.mp4 %04d.ppm` makes "
    "them.\n"
    "The defaults are motion_detection.png and a made-up film of a ball.";

constexpr double kThreshold = 0.1;  // the change of brightness, from 0 to 1, that counts as motion

/// Takes a picture's samples and its white, and returns its brightness with the noise blurred away.
sx::Function make_smoothing() {
  const Var samples = sx::tensor<std::uint16_t>(3, "samples"), white = sx::scalar<float>("white");
  // These weights add up to 1, so a single channel broadcasts to itself.
  const Var grey = sum(samples * sx::constant({0.299F, 0.587F, 0.114F}), -1) / white;
  const Var bell = sx::constant({1.0F, 4.0F, 6.0F, 4.0F, 1.0F}) / 16;
  const Var blurred = convolve(pad(grey, 2, sx::Edge::nearest), outer(bell, bell), sx::Overlap::valid);
  return sx::function({samples, white}, blurred);
}

/// Takes two smoothed frames and the later one's number, which it writes into the trail where they differ.
/// Returns the fields of a Motion.
sx::Function make_comparison(const sx::Shared& trail) {
  const Var before = sx::matrix<float>("before"), after = sx::matrix<float>("after");
  const Var number = sx::scalar<float>("number");
  const Var moved = abs(after - before) > kThreshold, pixels = sum(moved);
  const Var column = sum(moved * arange(moved.shape(1))) / pixels;
  const Var row = sum(moved * arange(moved.shape(0))(all, newaxis)) / pixels;
  return sx::function({before, after, number}, {pixels, column, row},
                      {.updates = {{trail, where(moved, number, trail)}}});
}

struct Motion {
  std::int64_t pixels;
  double column, row;  // of their centre, from the top left pixel
};

/// Holds two frames at a time, on the device.
class Detector {
 public:
  void add(const examples::Picture& picture) {
    const Array frame = smooth_(picture.samples, picture.white);
    if (++frames_ > 1) {
      if (frame.shape() != last_.shape()) {
        throw std::runtime_error("it has " + describe(frame) + ", but the frame before has " +
                                 describe(last_));
      }
      const sx::Outputs found = compare_(last_, frame, frames_);
      motions_.push_back({found[0].item<std::int64_t>(), found[1].item<double>(), found[2].item<double>()});
    }
    last_ = frame;
  }

  /// One for each frame after the first.
  const std::vector<Motion>& motions() const { return motions_; }
  std::string describe() const { return std::to_string(frames_) + " of " + describe(last_); }
  /// The last frame is dim, and later motion is brighter.
  Array draw() const {
    return eval(where(trail_ > 0, 0.5 + 0.5 * trail_ / frames_, 0.4 * sx::constant(last_)));
  }

 private:
  static std::string describe(const Array& frame) {
    return std::to_string(frame.shape()[1]) + " by " + std::to_string(frame.shape()[0]) + " pixels";
  }

  sx::Shared trail_ = sx::shared(Array::zeros({1, 1}, sx::DType::float32), "trail");
  sx::Function smooth_ = make_smoothing(), compare_ = make_comparison(trail_);
  Array last_;
  int frames_ = 0;
  std::vector<Motion> motions_;
};

struct Place {
  double column, row;
};

// The ball bounces, and then lies still.
constexpr auto kBall =
    std::to_array<Place>({{50, 60}, {120, 140}, {190, 300}, {260, 170}, {330, 130}, {400, 300}, {400, 300}});

/// The noise alone would pass the threshold at a sixth of the pixels, but for the blur.
void film_ball(Detector& detector) {
  constexpr int kWidth = 480, kHeight = 360, kRadius = 30;
  const Var column = sx::scalar<double>("column"), row = sx::scalar<double>("row");
  const Var x = sx::arange(kWidth), y = sx::arange(kHeight)(all, newaxis);
  const Var wall = 100 + 50 * sin(x / 15) * sin(y / 15);
  const Var noise = 44 * (sx::RandomStream(1).uniform({kHeight, kWidth}, sx::DType::float64) - 0.5);
  const Var scene = where(hypot(x - column, y - row) < kRadius, 230, wall) + noise;
  const sx::Function shoot = sx::function({column, row}, cast(scene, sx::DType::uint16)(all, all, newaxis));
  for (const Place& ball : kBall) detector.add({.samples = shoot(ball.column, ball.row), .white = 255});
}

/// The pixels that change are those that the ball left and those that it reached.
void check_ball(const std::vector<Motion>& motions) {
  for (std::size_t i = 0; i < motions.size(); ++i) {
    const Place &from = kBall[i], &to = kBall[i + 1];
    const double miss = std::hypot(motions[i].column - (from.column + to.column) / 2,
                                   motions[i].row - (from.row + to.row) / 2);
    const bool is_right = from.column == to.column ? motions[i].pixels == 0 : miss < 1;
    if (!is_right) throw std::runtime_error("the ball is lost at frame " + std::to_string(i + 2));
  }
  std::cout << "checked: each centre is within a pixel of halfway between the ball's two places\n";
}

void print(const std::vector<Motion>& motions) {
  std::cout << "  frame      moved   column      row\n" << std::fixed << std::setprecision(1);
  for (std::size_t i = 0; i < motions.size(); ++i) {
    const auto [pixels, column, row] = motions[i];
    std::cout << std::setw(7) << i + 2 << std::setw(11) << pixels;
    if (pixels > 0) std::cout << std::setw(9) << column << std::setw(9) << row;
    std::cout << '\n';
  }
}

void run(const examples::Arguments& arguments) {
  const std::string_view path = arguments.empty() ? "motion_detection.png" : arguments[0];
  const std::span files = std::span(arguments).subspan(arguments.empty() ? 0 : 1);
  examples::require_writable(path, ".png");
  const sx::Device device = sx::current_device();

  Detector detector;
  if (files.empty()) film_ball(detector);
  for (const std::string_view file : files) {
    examples::read_netpbm(file, [&](const examples::Picture& picture) { detector.add(picture); });
  }
  if (detector.motions().empty())
    throw std::runtime_error("motion needs two frames or more, and there is one");

  std::cout << "device: " << device << '\n' << "frames: " << detector.describe() << '\n';
  print(detector.motions());
  if (files.empty()) check_ball(detector.motions());
  examples::write_image(path, detector.draw());
  std::cout << "picture: " << path << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return examples::run_main(
      argc, argv, {.name = "motion_detection", .usage = kUsage, .most_arguments = SIZE_MAX, .run = run});
}
