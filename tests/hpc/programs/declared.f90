! The names of classes, an overridden initializer and outputs over inputs: with the runtime, and
! with generated modules.
program declared
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use tenon
  use Kinds_fortran
  use Swap_fortran
  implicit none
  type(tenon_model) :: model
  type(Kinds_model) :: kinds
  type(Swap_model) :: swap
  real, target :: x(3) = [0, 1, 0], scores(3), packed(4), pair(2) = [1, 0], t = 0.5, y(2)
  integer(int64), target :: label
  real, target :: field(2, 101, 4), before(2, 100, 3)
  real(real64), target :: wide(2, 101, 4)
  character(:), allocatable :: name
  integer :: i, stat

  call model%load("kinds.onnx")
  call model%run([tenon_array(x)], [tenon_array(label), tenon_array(scores)])
  call model%class_name(1, int(label), name)
  print "(i0, 1x, a)", model%class_count(1), name

  call kinds%load()
  call kinds%run(x, packed)
  call kinds%class_name(1, int(packed(1)), name)
  print "(i0, 1x, a)", kinds%class_count(1), name
  call kinds%class_name(1, 3, name, stat)
  if (stat == 0) error stop "a fourth class"

  call model%load("tempered.onnx", options=["override=t"])
  call model%run([tenon_array(pair), tenon_array(t)], [tenon_array(y)])
  if (any(y /= [2, 4])) error stop "the override"

  call model%load("swap.onnx")
  call swap%load()
  call refill()
  call model%run(field(:, :100, :3), field(:, 2:, 2:))
  call check(field)
  call refill()
  call swap%run(field(:, :100, :3), field(:, 2:, 2:))
  call check(field)
  call model%run(wide(:, :100, :3), wide(:, 2:, 2:))
  call check(real(wide))
  call refill()
  call swap%run(wide(:, :100, :3), wide(:, 2:, 2:))
  call check(real(wide))

contains

  subroutine refill()
    field = reshape([(real(i), i=1, size(field))], shape(field))
    wide = field
    before = field(:, :100, :3)
  end subroutine

  subroutine check(after)
    real, intent(in) :: after(:, :, :)
    if (any(after(1, 2:, 2:) /= 2*before(2, :, :)) .or. any(after(2, 2:, 2:) /= before(1, :, :))) &
      error stop "outputs over inputs"
  end subroutine

end program
