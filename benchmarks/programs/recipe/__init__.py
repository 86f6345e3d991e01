"""The usual recipe: Django REST framework, and a Celery `countdown` task for each edit."""
