"""The experiments of the two papers behind the library, on its public interface."""
