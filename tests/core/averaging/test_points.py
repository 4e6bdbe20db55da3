import numpy as np
from scipy import special

from limitlab.averaging import points


def test_more_points_extend_each_replicate():
    few, many = (points.normal_points(5, n).reshape(points.REPLICATES, n, 5) for n in (4, 64))
    assert (few == many[:, :4]).all()


def test_every_coordinate_of_every_replicate_is_stratified():
    cube = special.ndtr(points.normal_points(300, 64)).reshape(points.REPLICATES, 64, 300)
    assert (np.sort((64 * cube).astype(int), axis=1) == np.arange(64)[:, None]).all()
    assert len(np.unique(cube[:, :, 0])) == 64 * points.REPLICATES
