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
# The trapezoid rule in NumPy.
string(CONCAT trapezoids " 100 +1\\.99983550388.* 1000 +1\\.99999835506.*"
  " 100 +0\\.82247214767.* 1000 +0\\.82246708456.*peak memory: [0-9]\\.[0-9] MB, where the grid would take 800")
# SciPy's curve_fit for the same points.
string(CONCAT fitted_peak "sum of squares: 2\\.630182.* 0\\.45982[0-9]+ +0\\.023593[0-9]*  base\n"
  " +2\\.91431[0-9]+ +0\\.051087[0-9]*  height\n +6\\.24064[0-9]* +0\\.018832[0-9]*  centre\n"
  " +1\\.39237[0-9]* +0\\.031025[0-9]*  width\n.*plot: ")
# SciPy's maximum of the same likelihood.
string(CONCAT likeliest "loss: 65\\.8057 at first, -2\\.82219 at step 400\n.*"
  "amplitude: 0\\.9322\nlength scale: 0\\.9282\nnoise: 0\\.1529\nplot: ")
set(time " +[0-9]+\\.[0-9]+")
set(race_cpu " 64${time}.* 100${time}.*error: [^\n]*, within")
set(race_gpu " 100${time}${time}${time}\ncrossover, GPU: .*crossover, GPU with transfers: .*error: [^\n]*, within")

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
  add_device_test(${device} MotionDetectionFollowsTheBall "frames: 7 of 480 by 360 pixels.* 7 +0\nchecked: .*picture: "
    motion_detection motion_detection_${device}.png)
  # The transforms' length is 101, a prime.
  add_device_test(${device} FftConvolutionAgreesWithThePlainSum "plain sum: [^\n]*, within.*picture: "
    fft_convolution fft_convolution_${device}.png 80 22)
  add_device_test(${device} IntegralsConvergeAndStoreNoGrid "${trapezoids}" integrals)
  add_device_test(${device} CurveFitReachesTheOptimum "${fitted_peak}" curve_fit curve_fit_${device}.svg)
  add_device_test(${device} GaussianProcessFindsTheLikeliestSettings "${likeliest}"
    gaussian_process gaussian_process_${device}.svg)
  # SciPy's Radau gives 0.71583, 9.1855e-06, 0.28416; and 0.45052, 3.2229e-06, 0.54948.
  add_device_test(${device} StiffChemistryAgreesWithRadau
    " 0\\.71[56]. 9\\.1[89].e-06 0\\.28[34].\n.* 0\\.450. 3\\.22.e-06 0\\.549.\n" stiff_chemistry)
endforeach()

if(TARGET fortran_caller)
  add_example_test(SaveDiffusion "wrote" save_diffusion)
  add_example_test(FortranCallerDecaysAsItShould "time: 40\\.0.*exact answer: .*E-1[4-9]" fortran_caller)
  set_tests_properties(Examples.SaveDiffusion PROPERTIES FIXTURES_SETUP diffusion)
  set_tests_properties(Examples.FortranCallerDecaysAsItShould PROPERTIES FIXTURES_REQUIRED diffusion)
endif()
if(TARGET own_stream)
  # NumPy's result for the same steps.
  add_device_test(gpu OwnStreamMovesNothingBetweenSteps
    "2636\\.72 at first, 2636\\.73 after.* -0\\.076125 -0\\.164989\n.* 0 bytes to the host, 0 to the GPU" own_stream)
endif()

if(TARGET symx::mpi)
  function(add_ranks_test name expected_output)
    foreach(ranks 1 2 3 4)
      symx_add_mpi_test(Examples.${name}/${ranks} ${ranks} ${ARGN})
      set_tests_properties(Examples.${name}/${ranks} PROPERTIES PASS_REGULAR_EXPRESSION "ranks: ${ranks}\n${expected_output}")
    endforeach()
  endfunction()
  add_ranks_test(MpiHeatFadesAsItShould ".*energy: [^\n]*, within.*derivative: [^\n]*, within" mpi_heat 37 50)
  # SciPy's direct solution of the same system.
  add_ranks_test(MpiConjugateGradientsFindsTheSag ".*sag: 0\\.0736699\n.*, within" mpi_conjugate_gradients)
  add_ranks_test(MpiIrisLearnsWithOneMessageAStep "messages per step: 1\nloss: [^\n]*, 0\\.0[0-9]+ at step.*: 14[7-9] of" mpi_iris)
endif()

# These use a GPU if there is one, whatever the flags say.
add_example_test(MatrixProductTimesTheCpu "${race_cpu}" matrix_product 100)
add_example_test(MatrixInverseTimesTheCpu "${race_cpu}" matrix_inverse 100)
add_device_test(gpu MatrixProductLooksForTheCrossover "${race_gpu}" matrix_product 100)
add_device_test(gpu MatrixInverseLooksForTheCrossover "${race_gpu}" matrix_inverse 100)
add_example_test(CustomKernelCompilesWithoutAGpu "compiled: add\ncompiled: multiply\n" custom_kernel 1)
set_tests_properties(Examples.CustomKernelCompilesWithoutAGpu PROPERTIES
  SKIP_REGULAR_EXPRESSION "there is no GPU, and ")
add_example_test(CustomKernelAddsAndMultiplies/gpu "all 10000 sums are right\n.*100 by 100 product equals matmul's"
  custom_kernel 100)
set_tests_properties(Examples.CustomKernelAddsAndMultiplies/gpu PROPERTIES SKIP_RETURN_CODE 77)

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

# Compares the content, as a file of frames, with a black frame of 6 by 4 pixels.
function(add_frame_test name content expected_output)
  file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/frames/${name}.pnm" "${content}")
  add_example_test(MotionDetection${name} "${expected_output}"
    motion_detection frames/${name}.png frames/black.pgm frames/${name}.pnm)
endfunction()
string(REPEAT "0 0 0 0 0 0\n" 4 black)
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/frames/black.pgm" "P2\n6 4\n1\n${black}")

# Sets `variable` to the samples of a frame whose top right 2 by 2 pixels are bright.
function(paint_corner variable dark bright)
  string(REPEAT "${dark}" 4 four)
  string(REPEAT "${four}${bright}${bright}" 2 top)
  set(${variable} "${top}${four}${four}${four}" PARENT_SCOPE)
endfunction()
# SciPy's blur of that frame passes the threshold at 8 pixels, whose centre is (4.125, 0.875).
set(corner " 2 +8 +4\\.1 +0\\.9\n")

paint_corner(plain_grey "0 " "15 ")
add_frame_test(ReadsPlainGreyWithComments "P2 # a\r\n#b\r\n6#c\r\n4\r\n15\r\n# d\r\n${plain_grey}" "${corner}")
paint_corner(plain_colour "0 0 0\n" "65535\t65535\t65535\n")
string(ASCII 239 187 191 byte_order_mark)
add_frame_test(SkipsAByteOrderMark "${byte_order_mark}P2 6 4 15 ${plain_grey}" "${corner}")
add_frame_test(ReadsPlainColour "P3 6 4 65535 ${plain_colour}" "${corner}")
# CMake cannot write a zero byte. Raw samples that look like spaces and comments are samples all the same.
string(ASCII 1 one)
paint_corner(raw_grey "${one}" "~")
add_frame_test(ReadsRawGrey "P5\n6 4\n140\n${raw_grey}" "${corner}")
add_frame_test(ReadsARawHeaderFromWindows "P5\r\n6 4\r\n140\r\n${raw_grey}\r\n" "${corner}")
paint_corner(raw_colour "${one}~${one}~${one}~" "~#~#~#")
add_frame_test(ReadsWideRawColour "P6\n6 4\n36000\n${raw_colour}" "${corner}")
string(REPEAT " \n#" 8 blanks)
add_frame_test(ReadsSeveralFramesFromAFile "P5 6 4 35\n${blanks}P5 6 4 35\n${blanks}"
  "frames: 3 of 6 by 4.* 2 +24 +2\\.5 +1\\.5\n +3 +0\n")

add_frame_test(RefusesAnotherSize "P2 4 6 15 ${plain_grey}" "Size\\.pnm: it has 4 by 6 pixels, but the frame before has 6 by 4")
add_frame_test(RefusesACutFrame "P5 6 4 255\n${raw_grey}P6 6 4 255\n${raw_grey}"
  "picture 2: it is cut short, after 8 of its 6 by 4 pixels")
add_frame_test(RefusesSpareSamples "P2 6 3 15 ${plain_grey}" "more samples than its header says")
add_frame_test(RefusesASampleAboveWhite "P5 6 4 100\n${raw_grey}" "sample must be from 0 to 100, not 126")
add_frame_test(RefusesAHugeClaim "P6 200000000 200000000 255\n" "200000000 by 200000000 pixels are too many")
add_frame_test(RefusesAnOverflowingWidth "P5 18446744073709551622 4 255\n" "the width must be from 1 to")
add_frame_test(RefusesAnotherFormat "P1 6 4 ${black}" "starts with 'P1', but a PGM or PPM file starts with")
add_example_test(MotionDetectionNeedsTwoFrames "two frames or more" motion_detection one.png frames/black.pgm)
add_example_test(MotionDetectionNamesAMissingFile "absent\\.pgm: cannot be read" motion_detection bad.png absent.pgm)

add_example_test(FftConvolutionTakesAKernelWiderThanItsImage "picture: " fft_convolution wide.png 3 10)
add_example_test(IntegralsNamesABadCount "intervals must be from 1 to 100000, not '0'" integrals 0)
foreach(example matrix_product matrix_inverse custom_kernel)
  add_example_test(HelpOffersNoDeviceFlag/${example} "usage: ${example}" ${example} --help)
  set_tests_properties(Examples.HelpOffersNoDeviceFlag/${example} PROPERTIES FAIL_REGULAR_EXPRESSION "SYMX_FLAGS")
endforeach()
add_file_test(GaussianProcessSaysWhatItsBandIs GaussianProcessFindsTheLikeliestSettings/cpu gaussian_process_cpu.svg
  "of the curve, without noise</text>")
add_example_test(MatrixInverseNamesABadSize "rows must be from 1 to 16384, not 'big'" matrix_inverse big)

function(add_fit_test name expected_output)
  add_example_test(CurveFit${name} "${expected_output}" curve_fit ${name}.svg ${data}/cooling.csv ${ARGN})
endfunction()
# SciPy's curve_fit again.
string(CONCAT cooling "celsius against minutes.* 20\\.8135[0-9]+ +0\\.32220[0-9]*  room\n"
  " +69\\.0983[0-9]+ +0\\.34379[0-9]*  rise\n +12\\.0445[0-9]+ +0\\.15743[0-9]*  tau\n")
add_fit_test(TakesAFileAndAFormula "${cooling}" "room + rise * exp(-x / tau)" rise=70 tau=10)
# The last five terms add up to 0.
add_fit_test(KnowsPrecedence "${cooling}" "room+rise*exp(-x/tau) + -2^2 - 2**3^0 - 8/4/2 + 7e0 + sin(pi)" tau=10)
add_fit_test(PointsIntoABadFormula "needs one of . - . / . at 'x'" "a + 2x")
add_fit_test(NamesAnUnknownFunction "no function 'ln'.* log," "a * ln(x)")
add_fit_test(NamesABadGuess "as in a=2\\.5, and 'c=1' does not" "a * x" c=1)
add_fit_test(RefusesAnInfiniteStart "not finite at every x" "a / x")
add_fit_test(RefusesRedundantParameters "do not fix every parameter.* at a=[^ ]+ b=[^ ]+: " "a * b * x")
add_fit_test(SaysWhereItGaveUp "no minimum .* ended at c=[^ ]+ a=[^ ]+: " "c - sqrt(a * x)")
string(REPEAT " + 0" 16 zeros)
add_fit_test(TakesALongFormula "${cooling}" "room + rise * exp(-x / tau)${zeros}" tau=10)
add_file_test(CurveFitShrinksALongTitle CurveFitTakesALongFormula TakesALongFormula.svg "font-size='11[.0-9]*'>room")

file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/markup.csv" "t,R&D <5>\n1700000000.1,1\n1700000000.2,2\n1700000000.4,3\n")
add_example_test(CurveFitTakesLargeTimes "plot: " curve_fit markup.svg markup.csv "a + b * (x - 1.7e9)")
add_file_test(CurveFitEscapesItsLabels CurveFitTakesLargeTimes markup.svg ">1700000000</text>.*>R&amp.D &lt.5&gt.</text>")

string(ASCII 176 latin_degree)
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/latin.csv" "µs,${latin_degree}C\n1,1\n2,2\n4,3\n")
add_example_test(CurveFitTakesLatinLabels "plot: " curve_fit latin.svg latin.csv "a + b * x")
add_file_test(CurveFitWritesOnlyUtf8 CurveFitTakesLatinLabels latin.svg ">µs</text>.*>&#176.C</text>")

# A bold first step takes the rate to where the curve is flat. The optimum is NumPy's.
file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/rise.csv" "t,v\n1,165\n2,275\n4,399\n6,455\n9,486\n12,496\n")
add_example_test(CurveFitStartsWithShortSteps " 500\\.027[0-9]* [^\n]* top\n +0\\.399848[0-9]* [^\n]* rate\n"
  curve_fit rise.svg rise.csv "top * (1 - exp(-rate * x))")
