! tenon_array: a reference to a Fortran array of any strides, in the form that C takes.
module tenon_arrays
  use, intrinsic :: iso_c_binding
  use tenon_c, only: c_tensor
  implicit none
  private
  public :: tenon_array, describe_real32, describe_real64, reverse_axes

  integer, parameter :: real32_code = 1, real64_code = 11, int32_code = 6, int64_code = 7
  ! Error codes, which are stored in place of a tensor's rank.
  integer, parameter, public :: too_many_axes = -1, uneven_strides = -2

  type, bind(c) :: tenon_array
    type(c_tensor) :: tensor
  end type

  ! Stands for an input or an output that a context has bound.
  type(tenon_array), parameter, public :: tenon_none = &
                                          tenon_array(c_tensor(c_null_ptr, 0, 0, 0, 0, 0))

  ! The argument is a pointer so that the compiler insists on a target, and makes no temporary.
  interface tenon_array
    module procedure refer_real32, refer_real64, refer_int32, refer_int64
  end interface

contains

  ! Without bind(c), gfortran gives the wrong addresses for a section such as cells(:)%heat.
  recursive type(tenon_array) function refer_real32(x) result(array) bind(c, name="")
    real(c_float), pointer, intent(in) :: x(..)
    include "tenon_corners.inc"
    call fill(array%tensor, real32_code, 4, rank(x), extent, corner)
  end function

  recursive type(tenon_array) function refer_real64(x) result(array) bind(c, name="")
    real(c_double), pointer, intent(in) :: x(..)
    include "tenon_corners.inc"
    call fill(array%tensor, real64_code, 8, rank(x), extent, corner)
  end function

  recursive type(tenon_array) function refer_int32(x) result(array) bind(c, name="")
    integer(c_int32_t), pointer, intent(in) :: x(..)
    include "tenon_corners.inc"
    call fill(array%tensor, int32_code, 4, rank(x), extent, corner)
  end function

  recursive type(tenon_array) function refer_int64(x) result(array) bind(c, name="")
    integer(c_int64_t), pointer, intent(in) :: x(..)
    include "tenon_corners.inc"
    call fill(array%tensor, int64_code, 8, rank(x), extent, corner)
  end function

  recursive subroutine describe_real32(x, tensor) bind(c, name="")
    real(c_float), target :: x(..)
    type(c_tensor), intent(out) :: tensor
    include "tenon_corners.inc"
    call fill(tensor, real32_code, 4, rank(x), extent, corner)
  end subroutine

  recursive subroutine describe_real64(x, tensor) bind(c, name="")
    real(c_double), target :: x(..)
    type(c_tensor), intent(out) :: tensor
    include "tenon_corners.inc"
    call fill(tensor, real64_code, 8, rank(x), extent, corner)
  end subroutine

  recursive subroutine fill(tensor, element_type, bytes, axes, extent, corner)
    type(c_tensor), intent(out) :: tensor
    integer, intent(in) :: element_type, bytes, axes
    integer(c_int64_t), intent(in) :: extent(5)
    integer(c_intptr_t), intent(in) :: corner(0:5)
    integer :: k
    tensor%data = transfer(corner(0), tensor%data)
    tensor%element_type = element_type
    tensor%location = 0
    tensor%rank = merge(axes, too_many_axes, axes <= size(extent))
    do k = 1, tensor%rank
      tensor%shape(k) = extent(k)
      tensor%strides(k) = shifta(corner(k) - corner(0), trailz(bytes))
      if (tensor%strides(k)*bytes /= corner(k) - corner(0)) tensor%rank = uneven_strides
    end do
  end subroutine

  recursive subroutine reverse_axes(tensor)
    type(c_tensor), intent(inout) :: tensor
    integer(c_int64_t) :: kept
    integer :: k, other
    do k = 1, tensor%rank/2
      other = tensor%rank + 1 - k
      kept = tensor%shape(k)
      tensor%shape(k) = tensor%shape(other)
      tensor%shape(other) = kept
      kept = tensor%strides(k)
      tensor%strides(k) = tensor%strides(other)
      tensor%strides(other) = kept
    end do
  end subroutine

end module
