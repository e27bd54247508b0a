// Eigen's matrices as Arrays and back, without a copy. Only programs that include this need Eigen.
#pragma once

#include <Eigen/Core>
#include <string>
#include <type_traits>

#include "symx/array.hpp"
#include "symx/error.hpp"

namespace symx {

/// Borrows a matrix, an array, a Map, or a block or transpose of one. A vector has rank 1. The view is
/// read-only if the source is const.
template <class Dense>
  requires((std::remove_cvref_t<Dense>::Flags & Eigen::DirectAccessBit) != 0)
Array from_eigen(Dense&& dense) {
  if constexpr (std::remove_cvref_t<Dense>::IsVectorAtCompileTime)
    return Array::view(dense.data(), {dense.size()}, {dense.innerStride()});
  else
    return Array::view(dense.data(), {dense.rows(), dense.cols()}, {dense.rowStride(), dense.colStride()});
}

template <class T>
using EigenMap = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>, Eigen::Unaligned,
                            Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

/// Borrows a host array of rank 2 or less, which must outlive the map. A vector is a column.
template <Element T>
EigenMap<T> to_eigen(const Array& array) {
  if (array.device().is_gpu())
    throw ValueError("ValueError: to_eigen: the array is on a GPU. Move it with `to(Device::cpu())`.");
  if (array.rank() > 2)
    throw TypeError("TypeError: to_eigen: the shape " + to_string(array.shape()) + " is no matrix's.");
  Shape shape = array.shape();
  Shape strides = array.strides();
  while (shape.size() < 2) {
    shape.push_back(1);
    strides.push_back(0);
  }
  return {array.data<T>(), shape[0], shape[1], {strides[1], strides[0]}};
}
template <Element T>
EigenMap<T> to_eigen(const Array&& array) = delete;

}  // namespace symx
