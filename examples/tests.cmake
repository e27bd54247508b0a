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

# Looks into a file that the test `writer` leaves.
function(add_file_test name writer file expected_content)
  add_example_test(${name} "${expected_content}" ${CMAKE_COMMAND} -E cat ${file})
  set_tests_properties(Examples.${writer} PROPERTIES FIXTURES_SETUP ${name})
  set_tests_properties(Examples.${name} PROPERTIES FIXTURES_REQUIRED ${name})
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
# The exact values are from the formulas of Black and Scholes.
string(CONCAT within_three_errors
  "Black-Scholes 10\\.4506, [0-2]\\.[0-9]+ standard errors away\n.*"
  "Black-Scholes  0\\.6368, [0-2]\\.[0-9]+ standard errors away\n.*"
  "Black-Scholes 37\\.5240, [0-2]\\.[0-9]+ standard errors away\n")
# NumPy's million paths give 5.787, 0.5895 and 21.78, and their spread gives the errors of 100000.
string(CONCAT asian_call
  "Asian price +5\\.[78][0-9]+ .- 0\\.025[0-9]\nAsian delta +0\\.5[89][0-9]+ .- 0\\.0017\n"
  "Asian vega +(21\\.[3-9]|22\\.[01])[0-9]+ .- 0\\.12[0-9]+\n")
# sin(x) / x and (x cos(x) - sin(x)) / x^2.
string(CONCAT sinc_table
  "sinc: +.0\\.454648[0-9]* +0\\.84147[0-9]* +1\\.0* +0\\.84147[0-9]* +0\\.454648[0-9]*.\n"
  "slope: +. *0\\.435397[0-9]* +0\\.301168[0-9]* +-?0\\.0* +-0\\.301168[0-9]* +-0\\.435397[0-9]*.\n")
# NumPy's result for the same steps.
string(CONCAT cooled
  " 0  0\\.236816  1\\.000000\n +25  0\\.236816  0\\.882970\n"
  " +50  0\\.236816  0\\.734214\n +75  0\\.236816  0\\.638326\n")
# SciPy's least squares for the same counts.
string(CONCAT fitted_rates
  "loss: 0\\.111158 at first, 0\\.00739345 at step 500\n.*"
  " 1\\.1229  1\\.1000 .* 0\\.4127  0\\.4000 .* 0\\.0992  0\\.1000 .* 0\\.3938  0\\.4000 ")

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
  # NumPy's area is 1.515. Rounding may move a few of the pixels, each of which is 0.000256.
  add_device_test(${device} MandelbrotFindsTheArea "200 by 150\narea that stays for 500 steps: 1\\.51[3-6]"
    mandelbrot mandelbrot_${device}.png 200)
  add_device_test(${device} MonteCarloAgreesWithBlackScholes "${within_three_errors}${asian_call}" monte_carlo)
  add_device_test(${device} SincIsSmoothThroughZero "${sinc_table}" sinc sinc_${device}.svg)
  add_device_test(${device} HeatSpreadsAndIsConserved "${cooled}" heat heat_${device}.png 64 25)
  add_device_test(${device} OdeFitReachesTheOptimum "${fitted_rates}" ode_fit ode_fit_${device}.svg)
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

add_file_test(IrisNetworkDrawsItsLoss IrisNetworkLearnsAndMovesOnlyItsLoss/cpu cpu.svg
  "<svg .*>3000</text>.*>Step</text>.*>Loss</text>.*<polyline .*</svg>")
add_example_test(IrisNetworkNamesAPathThatItCannotWrite "absent/loss\\.svg: cannot be written: No such file"
  iris_network absent/loss.svg)

add_example_test(LennardJonesTakesOneParticle "energy: 0\nforces: 1 checked" lennard_jones 1)
add_example_test(LennardJonesNamesABadCount "particles must be from 1 to 1000000, not 'many'" lennard_jones many)

add_file_test(MandelbrotWritesAPng MandelbrotFindsTheArea/cpu mandelbrot_cpu.png "PNG")
add_example_test(MandelbrotTakesOnePixel "pixels: 1 by 1\n.*picture: pixel\\.png" mandelbrot pixel.png 1)
add_example_test(MandelbrotNamesABadWidth "columns must be from 1 to 8000, not '-5'" mandelbrot bad.png -5)
add_example_test(MandelbrotTakesNoNumberForAName "must end in \\.png, and '800' does not" mandelbrot 800)

add_example_test(MonteCarloNamesTooFewPaths "paths must be from 100 to 10000000, not '1'" monte_carlo 1)

add_file_test(SincDrawsTwoCurves SincIsSmoothThroughZero/cpu sinc_cpu.svg
  ">-20</text>.*>20</text>.*<polyline .*<polyline .*>its slope</text>")

add_example_test(HeatNamesABadCount "steps must be from 1 to 1000000, not '1e3'" heat bad.png 64 1e3)
add_example_test(HeatNamesAPathThatItCannotWrite "absent/heat\\.png: cannot be written" heat absent/heat.png)

add_file_test(OdeFitDrawsCountsAndCurves OdeFitReachesTheOptimum/cpu ode_fit_cpu.svg
  "<circle .*stroke-dasharray.*>predators</text>.*>fit</text>")
