# Tests of what the example programs print.
set(data "${CMAKE_CURRENT_SOURCE_DIR}/data")

function(add_example_test name expected_output)
  add_test(NAME "Examples.${name}" COMMAND ${ARGN})
  set_tests_properties("Examples.${name}" PROPERTIES PASS_REGULAR_EXPRESSION "${expected_output}")
endfunction()

# Without a GPU, a test on one is a reported skip. Threads that spin while they wait made the network ten times
# slower when other tests shared the cores.
function(add_device_test device name expected_output)
  add_example_test("${name}/${device}" "device: ${device}.*${expected_output}" ${ARGN})
  set_tests_properties("Examples.${name}/${device}" PROPERTIES
    ENVIRONMENT "SYMX_FLAGS=device=${device};OMP_WAIT_POLICY=passive"
    SKIP_REGULAR_EXPRESSION "NVIDIA driver;there is no gpu0")
endfunction()

# SciPy's minimum of the same penalised loss.
string(CONCAT virginica_optimum
  " -0\\.595082  sepal_length\n +-2\\.42018  sepal_width\n +2\\.95537  petal_length\n +7\\.15904  petal_width\n"
  " +-15\\.7032  .intercept.\nloss: 0\\.0652988\naccuracy: 147 of 150")
# NumPy's result for the same weights and steps. 97% would be 146.
set(trained "loss: 0\\.677428 at first, 0\\.003257[0-9]* at step 3000\naccuracy: 150 of 150")
set(loss_bytes_cpu 0)
set(loss_bytes_gpu 8)
set(under_100_megabytes "peak memory: [0-9]?[0-9]\\.[0-9] MB")

foreach(device cpu gpu)
  add_device_test(${device} Axpy "\n.12\\.0? 24\\.0? 36\\.0? 48\\.0?.\n" axpy)
  add_device_test(${device} KmeansReachesTheOptimumWithItsDataOnTheDevice
    "inertia: 78\\.85[0-4].*after the first step: 0\n" kmeans)
  add_device_test(${device} LogisticRegressionReachesTheOptimum "${virginica_optimum}" logistic_regression)
  add_device_test(${device} IrisNetworkLearnsAndMovesOnlyItsLoss
    "first: 0 to the device, ${loss_bytes_${device}} from it\n${trained}.*loss curve: ${device}\\.svg"
    iris_network ${device}.svg)
  # The energy is NumPy's for the same positions.
  add_device_test(${device} LennardJonesStoresNoPairs
    "energy: -97115\\.8285\nforces: 20 checked.*${under_100_megabytes}" lennard_jones 20000)
endforeach()

# One cluster leaves the total sum of squares.
add_example_test(KmeansTakesAFileAndACount "inertia: 681\\.37" kmeans ${data}/iris.csv 1)
add_example_test(KmeansNamesAMissingFile "absent\\.csv: cannot be read" kmeans absent.csv)
add_example_test(KmeansNamesABadCount "from 1 to 150, not '151'" kmeans ${data}/iris.csv 151)
add_test(NAME Examples.KmeansFailsOnBadInput COMMAND kmeans absent.csv)
set_tests_properties(Examples.KmeansFailsOnBadInput PROPERTIES WILL_FAIL ON)

# The optima are SciPy's.
add_example_test(LogisticRegressionTakesASeparableClass "loss: 0\\.00411729\naccuracy: 150 of 150"
  logistic_regression ${data}/iris.csv setosa)
add_example_test(LogisticRegressionSurvivesAProbabilityOfOne
  "passed is 1\n.* 1\\.19083  hours\n +-2\\.97708  .intercept.\nloss: 0\\.329113\n"
  logistic_regression ${data}/exam.csv)
add_example_test(LogisticRegressionListsTheClasses "'rose': choose from setosa, versicolor, virginica"
  logistic_regression ${data}/iris.csv rose)

add_example_test(IrisNetworkDrawsItsLoss "<svg .*>3000</text>.*>Step</text>.*>Loss</text>.*<polyline .*</svg>"
  ${CMAKE_COMMAND} -E cat cpu.svg)
set_tests_properties(Examples.IrisNetworkLearnsAndMovesOnlyItsLoss/cpu PROPERTIES FIXTURES_SETUP loss_curve)
set_tests_properties(Examples.IrisNetworkDrawsItsLoss PROPERTIES FIXTURES_REQUIRED loss_curve)
add_example_test(IrisNetworkNamesAPathThatItCannotWrite "absent/loss\\.svg: cannot be written: No such file"
  iris_network absent/loss.svg)

add_example_test(LennardJonesTakesOneParticle "energy: 0\nforces: 1 checked" lennard_jones 1)
add_example_test(LennardJonesNamesABadCount "particles must be from 1 to 1000000, not 'many'" lennard_jones many)
