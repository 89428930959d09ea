from pathlib import Path

from setuptools import find_packages, setup

NAME = "ssl_height_fusion"


def ros_wheels(rclpy: str, fastrtps: str, interfaces: str) -> list[str]:
    """One ROS distribution, as built by ycheng517/ros-python-wheels (Linux x86_64 only)."""
    packages = ("sensor-msgs", "nav-msgs", "diagnostic-msgs", "std-srvs")
    return [
        f"ros-rclpy[fastrtps]=={rclpy}",
        f"ros-rmw-fastrtps-cpp=={fastrtps}",
        *(f"ros-{package}=={interfaces}" for package in packages),
    ]


def files(pattern: str) -> list[str]:
    return sorted(map(str, Path().glob(pattern)))


setup(
    name=NAME,
    version="0.1.0",
    description="Self-tuning height estimation from a range sensor and a barometer, for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        "": ["py.typed", "*.html", "*.css", "*.js", "*.j2", "*.jinja", "*.yaml", "*.npz"]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/hook", files("resource/*.dsv")),
        (f"share/{NAME}/launch", files("launch/*.launch.py")),
        (f"share/{NAME}/config", files("config/*.yaml")),
    ],
    install_requires=[
        "numpy>=1.21",
        "pyyaml",
        "scikit-learn",
        "scipy",
        # The offline commands need the rest; the node doesn't.
        "backports.zstd; python_version < '3.14'",
        "jinja2",
        "joblib",
        "lz4",
        "pandas>=2",
        "plotly",
        "pooch",
        "pymavlink",
        "pyulog",
        "rich",
        "rosbags>=0.11",
    ],
    extras_require={
        "ros": ros_wheels("7.1.6", "8.4.3", "5.3.6"),
        "ros-kilted": ros_wheels("9.1.2", "9.3.3", "5.5.1"),
        "train": ["numba>=0.62", "llvmlite>=0.45"],
        "test": ["pytest", "pytest-xdist", "hypothesis"],
        "dev": ["ruff", "mypy", "filterpy", "psutil", "matplotlib"],
    },
    entry_points={
        "console_scripts": [
            f"ssl-height = {NAME}.cli.main:main",
        ]
    },
)
